"""Converts trained parameters to the form that inference multiplies fastest."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from flax import traverse_util

from nmt_jax.model.params import Params
from nmt_jax.model.transformer import Transformer
from nmt_jax.ops.cpu.selection import select_inference_ops
from nmt_jax.runtime.processor import MAX_CPU_DEVICES, get_core_count


def prepare_for_inference(model: Transformer, params: Params) -> tuple[Transformer, Params]:
    """Returns the same function with an untied output layer, and every matrix as `model.ops` prepares it."""
    model = model.clone(ops=select_inference_ops(model.ops))
    if model.config.tie_output:
        params = dict(params, projection={"kernel": params["embedding"].T})
        if "output_bias" in params:
            params["projection"]["bias"] = params.pop("output_bias")
        model = model.clone(config=dataclasses.replace(model.config, tie_output=False))

    def convert_param(path: tuple[str, ...], array: np.ndarray) -> Any:
        return model.ops.prepare_matrix(np.asarray(array)) if path[-1] == "kernel" else array

    flat = traverse_util.flatten_dict(params)
    with ThreadPoolExecutor(min(get_core_count(), MAX_CPU_DEVICES)) as threads:
        converted = dict(zip(flat, threads.map(convert_param, flat, flat.values()), strict=True))
    return model, traverse_util.unflatten_dict(converted)
