"""Limits on memory and cores, in cgroup folders made for the purpose."""

import os
from types import SimpleNamespace

import psutil
import pytest

from gpumod.backend import CPU
from gpumod.runtime import resources

CORES, MEMORY = 64, 10**6
NO_LIMIT_V1 = 2**63 - 4096


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(CORES), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=MEMORY))

    def make(membership, *groups):
        (tmp_path / "membership").write_text(membership)
        for files in groups:
            for name, text in files.items():
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(f"{text}\n")
        return CPU.free_memory(), resources.usable_cores()

    return make


def v1(group, memory=None, quota=None):
    return {
        f"memory/{group}/memory.limit_in_bytes": memory or NO_LIMIT_V1,
        f"memory/{group}/memory.stat": "cache 3000\nrss 10\ntotal_cache 3000\ntotal_rss 1000",
        f"cpu/{group}/cpu.cfs_quota_us": quota or -1,
        f"cpu/{group}/cpu.cfs_period_us": 100_000,
    }


def v2(group, memory=None, quota=None):
    return {
        f"{group}/memory.max": memory or "max",
        f"{group}/memory.stat": "anon 1000\nfile 3000",
        f"{group}/cpu.max": f"{quota or 'max'} 100000",
    }


@pytest.fixture(params=[v1, v2])
def group(request):
    return request.param


def member(group, path):
    if group is v2:
        return f"0::{path}\n"
    return f"5:cpuset:/other\n4:memory:{path}\n3:cpu,cpuacct:{path}\n1:name=systemd:/\n0::/\n"


def test_the_tightest_limit_above_the_process_counts(cgroups, group):
    groups = group(".", 9000), group("job", 5000, 800_000), group("job/step", quota=250_000)
    assert cgroups(member(group, "/job/step"), *groups, group("other", 2000, 1000)) == (4000, 3)


def test_with_no_limit_the_machine_counts(cgroups, group):
    assert cgroups(member(group, "/job"), group("."), group("job")) == (MEMORY, CORES)


def test_a_limit_above_the_machines_changes_nothing(cgroups, group):
    assert cgroups(member(group, "/"), group(".", 10**9, 10**8)) == (MEMORY, CORES)


@pytest.mark.parametrize("path", ["/", "/kubepods/pod7/a1b2", "/system.slice/docker:a1b2.scope"])
def test_a_container_finds_its_group_at_the_root(cgroups, group, path):
    assert cgroups(member(group, path), group(".", 5000, 50_000)) == (4000, 1)


def test_a_job_inside_a_container_finds_its_own_group(cgroups, group):
    groups = group(".", 9000, 800_000), group("job", 5000, 200_000)
    assert cgroups(member(group, "/docker/a1b2/job"), *groups) == (4000, 2)


def test_a_group_over_its_limit_has_no_room(cgroups, group):
    assert cgroups(member(group, "/"), group(".", 500))[0] == 0


def test_a_system_may_have_no_cgroups(cgroups):
    assert (resources.free_memory(), resources.usable_cores()) == (MEMORY, CORES)
