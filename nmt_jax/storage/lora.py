"""Low-rank adaptation (Hu et al., 2021): each matrix W of the layers stays frozen, and acts as W + A B.

The adapters are the subtree `params["lora"]`, which is all that a LoRA run trains and stores in its checkpoints. It
mirrors the model's tree, with `down` (A) and `up` (B) in the position of each `kernel`. Under the names of the
embeddings and of the output layer, it holds the entries of the tokens that the run adds to the vocabulary.
"""

from collections.abc import Collection

import numpy as np
from flax import traverse_util

from nmt_jax.model.params import Params

ADAPTERS = "lora"


def init_adapters(params: Params, rank: int, frozen_parts: Collection[str], seed: int) -> Params:
    """Returns adapters for the stacks that are not in `frozen_parts`.

    B = 0 leaves the model as it is. A is scaled so that a B of RMS 1 gives an A B with the RMS of W, so one learning
    rate suits every matrix and every model.
    """
    stacks = tuple({"encoder", "decoder"} - set(frozen_parts))
    rng, adapters = np.random.default_rng(seed), {}
    for (*module, name), kernel in sorted(traverse_util.flatten_dict(params).items()):
        if name == "kernel" and module[0].startswith(stacks):
            input_size, output_size = kernel.shape
            scale = float(np.square(kernel).mean() / rank) ** 0.5
            adapters[*module, "down"] = scale * rng.standard_normal((input_size, rank), np.float32)
            adapters[*module, "up"] = np.zeros((rank, output_size), np.float32)
    return traverse_util.unflatten_dict(adapters)


def extend_tree(params: Params, new_entries: Params) -> Params:
    """Returns `params` with `new_entries` added to the tree. Arrays of one path are joined along the token axis."""
    flat_params = traverse_util.flatten_dict(params)
    for path, array in traverse_util.flatten_dict(new_entries).items():
        if path in flat_params:
            array = array.__array_namespace__().concat([flat_params[path], array], axis=int(path[-1] == "kernel"))
        flat_params[path] = array
    return traverse_util.unflatten_dict(flat_params)


def attach_adapters(params: Params) -> Params:
    """Moves each adapter, if there are any, beside its kernel. `Dense` then applies it without forming A B."""
    return extend_tree({name: tree for name, tree in params.items() if name != ADAPTERS}, params.get(ADAPTERS, {}))


def merge_adapters(params: Params) -> Params:
    """Returns plain parameters, in which W + A B replaces each adapted W. Unchanged arrays are not copied."""
    flat_params = traverse_util.flatten_dict(attach_adapters(params))
    for module in [path[:-1] for path in flat_params if path[-1] == "down"]:
        update = flat_params.pop((*module, "down")) @ flat_params.pop((*module, "up"))
        flat_params[*module, "kernel"] = flat_params[*module, "kernel"] + update
    return traverse_util.unflatten_dict(flat_params)
