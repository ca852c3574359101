import pytest

from testgen.runtime.machine import machine_count

NVIDIA = "GPU 0: A (UUID: GPU-aa)\n  MIG 1g.5gb Device 0: (UUID: MIG-cc)\nGPU 1: B (UUID: GPU-bb)\n"


@pytest.fixture
def tool(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"):
        monkeypatch.delenv(name, raising=False)

    def install(name, listing, status=0):
        (tmp_path / name).write_text(f"#!/bin/sh\nprintf '%s' '{listing}'\nexit {status}\n")
        (tmp_path / name).chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("kind", "name", "listing", "count"),
    [
        ("cuda", "nvidia-smi", NVIDIA, 2),
        ("rocm", "rocminfo", "  Device Type:             CPU\n  Device Type:             GPU\n", 1),
        ("metal", "system_profiler", "    Apple M2:\n      Type: GPU\n      Metal Support: Metal 3\n", 1),
        ("vulkan", "vulkaninfo", "\tdeviceType         = PHYSICAL_DEVICE_TYPE_CPU\n", 0),
        ("vulkan", "vulkaninfo", "\tdeviceType         = PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU\n", 1),
        ("opencl", "clinfo", "[A/0]  CL_DEVICE_TYPE  CL_DEVICE_TYPE_CPU\n[B/0]  CL_DEVICE_TYPE  CL_DEVICE_TYPE_GPU", 1),
        ("xpu", "xpu-smi", '{"device_list": [{"device_id": 0, "pci_device_id": "0x1"}]}', 1),
    ],
)
def test_a_vendors_tool_is_counted(tool, kind, name, listing, count):
    assert machine_count(kind) == 0
    tool(name, listing)
    assert machine_count(kind) == count


def test_a_broken_driver_has_no_devices(tool):
    tool("nvidia-smi", "Failed to initialize NVML: Driver/library version mismatch", 18)
    assert machine_count("cuda") == 0


@pytest.mark.parametrize(
    ("visible", "count"),
    [
        *[("", 0), ("-1", 0), ("1", 1), ("1, 0", 2), ("0,7,1", 1), ("NoDevFiles", 0), ("0,0", 0), ("1gpu,0", 2)],
        *[("GPU-b", 1), ("GPU-a,GPU-ff,GPU-b", 1), ("GPU-", 0), ("GPU-a,GPU-aa", 0), ("MIG-cc", 1), ("MIG-ff", 0)],
    ],
)
def test_hidden_devices_are_not_counted(tool, monkeypatch, visible, count):
    tool("nvidia-smi", NVIDIA)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert machine_count("cuda") == count


@pytest.mark.parametrize(
    ("kind", "variables", "count"),
    [
        ("rocm", {"HIP_VISIBLE_DEVICES": "0,0"}, 1),
        ("rocm", {"HIP_VISIBLE_DEVICES": "GPU-b,0", "CUDA_VISIBLE_DEVICES": "0"}, 2),
        ("rocm", {"CUDA_VISIBLE_DEVICES": "1,5,0"}, 1),
        ("xpu", {"ZE_AFFINITY_MASK": "0.0,0.1"}, 1),
        ("xpu", {"ZE_AFFINITY_MASK": "7,1"}, 1),
        ("xpu", {"ZE_AFFINITY_MASK": ""}, 2),
    ],
)
def test_each_vendor_reads_its_list_in_its_own_way(tool, monkeypatch, kind, variables, count):
    tool("rocminfo", "".join(f"  Uuid:   GPU-{name}\n  Device Type:   GPU\n" for name in ("aa", "bb")))
    tool("xpu-smi", '{"device_list": [{"device_id": 0}, {"device_id": 1}]}')
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert machine_count(kind) == count
