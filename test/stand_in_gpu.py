"""TensorRT and CUDA's runtime, acted by ONNX Runtime and host memory.

They show that our calls fit together. They cannot show that a GPU accepts them.
"""

import ctypes
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
from cuda.bindings import runtime

OK = runtime.cudaError_t.cudaSuccess


class StandInGpu:
    def __init__(self, monkeypatch):
        self.builds, self.spoil, self.name, self._blocks = 0, None, b"Stand-in\0junk", {}
        self.allocations = 0
        calls = {
            "cudaMalloc": self._allocate,
            "cudaMallocHost": self._allocate,
            "cudaFree": self._blocks.pop,
            "cudaFreeHost": self._blocks.pop,
            "cudaGetDevice": lambda: (OK, 0),
            "cudaGetDeviceProperties": lambda _: (
                OK,
                SimpleNamespace(name=self.name, major=8, minor=7),
            ),
            "cudaStreamCreate": lambda: (OK, 7),
            "cudaStreamDestroy": lambda _: (OK,),
            "cudaStreamSynchronize": lambda _: (OK,),
            "cudaMemcpyAsync": lambda *arguments: ctypes.memmove(*arguments[:3]) and (OK,),
        }
        for name, call in calls.items():
            monkeypatch.setattr(runtime, name, call)  # which fails for a name that it lacks
        self.trt = SimpleNamespace(
            __version__="10.3.0",
            Logger=type("Logger", (), {"ERROR": 1, "__init__": lambda *_: None}),
            Runtime=lambda _: SimpleNamespace(deserialize_cuda_engine=self._deserialize),
            Builder=lambda _: _Builder(self),
            OnnxParser=lambda network, _: SimpleNamespace(
                parse=lambda onnx: network.append(onnx) or 1
            ),
            NetworkDefinitionCreationFlag=SimpleNamespace(STRONGLY_TYPED=1),
            MemoryPoolType=SimpleNamespace(WORKSPACE=0),
            Dims=tuple,
            ICudaEngine=object,
        )
        monkeypatch.setitem(sys.modules, "tensorrt", self.trt)
        for module in ("engines", "tensorrt_backend"):
            monkeypatch.delitem(sys.modules, f"drone_detect.detection.{module}", raising=False)

    def _allocate(self, size):
        block = np.empty(size, np.uint8)
        self.allocations += 1
        self._blocks[block.ctypes.data] = block
        return OK, block.ctypes.data

    def _deserialize(self, plan):
        version, limits, onnx = plan.split(b"|", 2)
        if version.decode() != self.trt.__version__:
            return None
        limits = np.array(limits.split(), int).reshape(2, 2, 4)
        return SimpleNamespace(create_execution_context=lambda: _Context(self, onnx, limits))

    def array_at(self, address, dtype):
        return self._blocks[address].view(dtype)


class _Builder:
    def __init__(self, gpu):
        self._gpu, self._limits = gpu, []

    def create_network(self, flags):
        assert flags == 2
        return []

    def create_optimization_profile(self):
        def set_shape(name, least, usual, most):
            assert (np.diff([least, usual, most], axis=0) >= 0).all()
            self._limits += [*least, *most]

        return SimpleNamespace(set_shape=set_shape)

    def create_builder_config(self):
        return SimpleNamespace(set_memory_pool_limit=max, add_optimization_profile=id)

    def build_serialized_network(self, network, config):
        self._gpu.builds += 1
        limits = " ".join(map(str, self._limits))
        return f"{self._gpu.trt.__version__}|{limits}|".encode() + network[0]


class _Context:
    def __init__(self, gpu, onnx, limits):
        self._gpu, self._session = gpu, onnxruntime.InferenceSession(onnx)
        self._limits = dict(zip(("frame_bgr", "grid"), limits, strict=True))
        self._shapes, self._addresses = {}, {}
        self.set_tensor_address = self._addresses.__setitem__

    def set_input_shape(self, name, shape):
        self._shapes[name], (least, most) = shape, self._limits[name]
        self._blank_run = None
        return ((least <= shape) & (shape <= most)).all()

    def get_tensor_shape(self, name):
        self._blank_run = self._blank_run or self._run(
            lambda input_name, dtype: np.zeros(self._shapes[input_name], dtype)
        )
        return self._blank_run[name].shape

    def execute_async_v3(self, stream):
        outputs = self._run(lambda name, dtype: self._gpu.array_at(self._addresses[name], dtype))
        for name, output in outputs.items():
            output = self._gpu.spoil(output) if self._gpu.spoil else output
            self._gpu.array_at(self._addresses[name], np.float32)[:] = output.ravel()
        return True

    def _run(self, values):
        inputs = {
            name: values(name, dtype).reshape(self._shapes[name])
            for name, dtype in (("frame_bgr", np.uint8), ("grid", np.float32))
        }
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, inputs), strict=True))
