"""The HTTP application: its endpoints, middleware and error responses."""

import functools
import logging
import re
import traceback
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from nmt_jax.documents.extensions import FILE_EXTENSIONS
from nmt_jax.errors import UserError
from nmt_jax.server import schemas
from nmt_jax.server.access import OriginCheckMiddleware, check_api_key
from nmt_jax.server.batching import RequestCancelledError
from nmt_jax.server.downloads import Download, DownloadStore
from nmt_jax.server.request_parsing import parse_parameters, read_body
from nmt_jax.server.request_queue import LONG_REQUEST_BYTES, RequestQueue
from nmt_jax.server.service import RunInThread, TranslationService

log = logging.getLogger(__name__)

_PAGE_DIRECTORY = Path(__file__).with_name("page")
_PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}
_CONTENT_TYPES = ("application/json", "application/x-www-form-urlencoded")
_ERROR_DESCRIPTIONS = {
    400: "Invalid request",
    403: "Invalid API key or origin",
    413: "Request too large",
    429: "Queue full",
}


def create_app(
    service: TranslationService,
    *,
    request_limit: int,
    queue_limit: int,
    api_key: str | None = None,
    origins: Sequence[str] = (),
    is_loopback: bool = True,
) -> ASGIApp:
    # FastAPI's own /docs would load its scripts from a CDN.
    api = FastAPIOffline(title="nmt-jax", version=version("nmt-jax"), redoc_url=None)
    queue, downloads = RequestQueue(queue_limit), DownloadStore()
    post_endpoints: dict[str, Callable[[Request], Any]] = {}

    def add_post_endpoint(
        path: str, handler: Callable[..., Any], request_model: type[BaseModel], response_model: Any, summary: str
    ) -> None:
        has_upload = "file" in request_model.model_fields

        async def handle_request(request: Request) -> Response:
            try:
                body = await read_body(request, request_limit)
                parameters = await parse_parameters(request, body)
                check_api_key(parameters.get("api_key"), api_key)
                run_in_thread = functools.partial(queue.run_in_thread, receive=request.receive)
                # An upload may be compressed, so its size says little about the work.
                with queue.admit_request(is_long=has_upload or len(body) > LONG_REQUEST_BYTES):
                    result = await handler(request_model.model_validate(parameters), run_in_thread)
                if isinstance(result, Download):
                    url = request.base_url.replace(path=f"/download_file/{downloads.add_download(result)}")
                    result = schemas.TranslateFileResponse(translatedFileUrl=str(url))
                return Response(to_json(result, exclude_none=True), media_type="application/json")
            except Exception as error:
                return _make_error_response(request, error)

        post_endpoints[path] = handle_request
        content_types = ("multipart/form-data",) if has_upload else _CONTENT_TYPES
        content = {content_type: {"schema": request_model.model_json_schema()} for content_type in content_types}
        api.post(
            path,
            name=summary,
            response_model=response_model,
            responses={
                status: {"model": schemas.ErrorResponse, "description": description}
                for status, description in _ERROR_DESCRIPTIONS.items()
            },
            openapi_extra={"requestBody": {"required": True, "content": content}},
        )(handle_request)

    async def translate_file(request: schemas.TranslateFileRequest, run_in_thread: RunInThread) -> Download:
        return await run_in_thread(functools.partial(service.translate_file, request, request_limit))

    add_post_endpoint("/translate", service.translate, schemas.TranslateRequest, schemas.TranslateResponse, "Translate")
    add_post_endpoint(
        "/translate_file",
        translate_file,
        schemas.TranslateFileRequest,
        schemas.TranslateFileResponse,
        "Translate a file",
    )
    add_post_endpoint("/detect", service.detect, schemas.DetectRequest, list[schemas.Detection], "Detect a language")
    add_post_endpoint("/align", service.align, schemas.AlignRequest, list[schemas.AlignedSentence], "Align words")
    _add_get_endpoints(api, service.registry.list_languages(), downloads, requires_key=bool(api_key))
    api.add_exception_handler(HTTPException, _make_error_response)

    async def route_request(scope: Scope, receive: Receive, send: Send) -> None:
        app: ASGIApp = api
        if scope["type"] == "http":
            # A client joins its base URL and the path with one slash too many, and few follow a redirected POST.
            scope["path"] = re.sub("//+", "/", scope["path"]).removesuffix("/") or "/"
            # FastAPI only documents these endpoints: bypassing its middleware and routing cuts the cost per request.
            if scope["method"] == "POST" and (endpoint := post_endpoints.get(scope["path"])):
                app = await endpoint(Request(scope, receive))
        await app(scope, receive, send)

    return OriginCheckMiddleware(route_request, origins, is_loopback)


def _add_get_endpoints(
    api: FastAPI, languages: list[schemas.Language], downloads: DownloadStore, requires_key: bool
) -> None:
    @api.get("/languages")
    async def get_languages() -> list[schemas.Language]:
        return languages

    @api.get("/download_file/{token}", response_class=Response)
    async def download_file(token: str) -> Response:
        if not (download := downloads.pop_download(token)):
            raise HTTPException(404, "The file has expired or was already downloaded")
        # Served as a page, an HTML file's scripts would run in this server's origin.
        disposition = f"attachment; filename*=UTF-8''{quote(download.file_name, safe='')}"
        headers = {"Content-Disposition": disposition, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        return Response(download.content, media_type="application/octet-stream", headers=headers)

    @api.get("/health")
    async def get_health() -> dict[str, str]:
        return {"status": "ok"}

    @api.get("/frontend/settings")
    async def get_frontend_settings() -> dict[str, Any]:
        """The settings that LibreTranslate's apps read at start-up."""
        by_code = {language.code: {"code": language.code, "name": language.name} for language in languages}
        return {
            "charLimit": -1,  # the limit is in bytes
            "frontendTimeout": 150,
            "apiKeys": requires_key,
            "keyRequired": requires_key,
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": FILE_EXTENSIONS,
            "language": {"source": by_code[languages[0].code], "target": by_code[languages[0].targets[0]]},
        }

    @api.get("/", include_in_schema=False)
    async def get_page() -> FileResponse:
        return FileResponse(_PAGE_DIRECTORY / "index.html", headers=_PAGE_HEADERS)

    api.mount("/page", StaticFiles(directory=_PAGE_DIRECTORY))


def _make_error_response(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, ValidationError):
        return JSONResponse({"error": schemas.format_validation_error(error)}, 400)
    if isinstance(error, UserError | RequestCancelledError | ClientDisconnect):
        return JSONResponse({"error": str(error)}, 400)
    # Without the exception's message, which may quote the user's text.
    log.error(f"A request failed with {type(error).__name__}:\n{''.join(traceback.format_tb(error.__traceback__))}")
    return JSONResponse({"error": f"Cannot translate text: {type(error).__name__}"}, 500)
