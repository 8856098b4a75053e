"""A second device that computes on the CPU and is as strict as CUDA: its tensors mix with no CPU tensor, and give no
NumPy array. It finds a tensor left on the wrong device. It says nothing of CUDA's own kernels, rounding or speed.

It cannot be taken away again, so it needs a process of its own.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

aten = torch.ops.aten
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)  # their indices may be on the CPU


class _Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


_setup_privateuseone_for_python_backend(backend_module=_Backend())
DEVICE = torch.device("privateuseone", 0)
torch.inference_mode = torch.no_grad  # or compound operations, such as `to`, would arrive whole


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, wrapped):
        layout = wrapped.shape, wrapped.stride(), wrapped.storage_offset()
        tensor = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=wrapped.dtype, device=DEVICE)
        tensor.wrapped = wrapped
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})

    def tolist(self):
        return self.wrapped.tolist()


def _is_remote(device):
    return device is not None and torch.device(device).type == DEVICE.type


def _run(operation, args, kwargs):
    tensors = [item for item in tree_leaves((args, kwargs)) if isinstance(item, torch.Tensor)]
    remote = any(isinstance(item, Remote) for item in tensors)
    if not remote and not _is_remote(kwargs.get("device")):
        return operation(*args, **kwargs)
    if remote and operation.overloadpacket is not aten.copy_:
        checked = [args[0], *args[2:3]] if operation.overloadpacket in _INDEXING else tensors
        if any(not isinstance(item, Remote) and item.ndim for item in checked):
            raise RuntimeError(f"{operation} has tensors on two devices")
    wrapped, options = tree_map_only(Remote, lambda item: item.wrapped, (args, kwargs))
    if options.get("device") is not None:
        remote, options["device"] = _is_remote(options["device"]), torch.device("cpu")
    result = operation(*wrapped, **options)
    if not remote or (operation.overloadpacket is aten.copy_ and not isinstance(args[0], Remote)):
        return result
    result = tree_map_only(torch.Tensor, Remote, result)
    return return_and_correct_aliasing(operation, args, kwargs, result) if operation._schema.is_mutable else result


class Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


class Constructors(TorchFunctionMode):
    """These fill a new tensor below the reach of a dispatch mode."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.tensor and _is_remote(kwargs.get("device")):
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if function is torch.Tensor.new_tensor and isinstance(args[0], Remote):
            return args[0].wrapped.new_tensor(*args[1:], **kwargs).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[0], Remote):
            args = args[0], _as_tensors(args[1]), *(torch.as_tensor(item) for item in args[2:])
        return function(*args, **kwargs)


def _as_tensors(index):
    if isinstance(index, tuple):
        return tuple(map(_as_tensors, index))
    return torch.as_tensor(index) if isinstance(index, list) or getattr(index, "ndim", 0) else index
