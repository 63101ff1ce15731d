# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian's benchmarks and middleware.

They meet over TCP, so the programs of one test share a network namespace. The
device's counters show that the data did not go the same way.
"""

import os
import shutil
from pathlib import Path

import isolation
from harness import Argument, Process, wait_for

# libfabric does not use loopback's addresses.
HOST = "192.0.2.1"
NETWORK = f"""
ip link set lo up
ip link add near type veth peer name far
ip address add {HOST}/24 dev near
ip link set near up
ip link set far up
echo ready
read -r _
"""
TCP_LISTEN = "0A"
KIB = 1024
MIB = 1024 * KIB
RANKS = 4
MPI_UCX = "--mca pml ucx --mca pml_ucx_devices any -x UCX_TLS=rc_v,self"
MPI_LIBFABRIC = "--mca pml cm --mca mtl ofi"
QPERF_GROUPS = (
    "rc_bw rc_bi_bw rc_lat rc_rdma_read_bw rc_rdma_read_lat",
    "rc_rdma_write_bw rc_rdma_write_lat rc_rdma_write_poll_lat "
    "ver_rc_compare_swap ver_rc_fetch_add",
    "uc_bw uc_bi_bw uc_lat uc_rdma_write_bw uc_rdma_write_lat",
    "ud_bw ud_bi_bw ud_lat uc_rdma_write_poll_lat",
)


class Unprivileged(isolation.Case):
    def network(self) -> list[Argument]:
        self.prefix = []
        is_root = os.geteuid() == 0
        self.owner = self.start([*self.unshare(),
                                 *([] if is_root else ["--keep-caps"]),
                                 "sh", "-ec", NETWORK])
        self.assertEqual(self.read_line(self.owner), "ready")
        return ["nsenter", f"--target={self.owner.pid}", "--net",
                *([] if is_root else ["--user", "--preserve-credentials"])]

    def is_listening(self) -> bool:
        tables = Path(f"/proc/{self.owner.pid}/net").glob("tcp*")
        return any(line.split()[3] == TCP_LISTEN for table in tables
                   for line in table.read_text().splitlines())

    def serve(self, line: str) -> Process:
        server = self.launch(line)
        wait_for(lambda: self.is_listening() or server.poll() is not None,
                 f"{line} to listen")
        if server.poll() is not None:
            self.fail(self.finish(server, None))
        return server

    def run_pair(self, line: str) -> tuple[str, str]:
        """Gives what the server and the client printed."""
        server = self.serve(line)
        client_output = self.finish(self.launch(f"{line} {HOST}")).stdout
        return self.finish(server).stdout, client_output

    def read_until(self, process: Process, text: str) -> None:
        assert process.stdout
        printed = ""
        for line in process.stdout:
            if text in line:
                return
            printed += line
        self.fail(f"{printed}{self.finish(process, None)}")

    def test_xsrq_pingpong(self) -> None:
        with self.sending(2 * 10 * 8192):
            for output in self.run_pair("ibv_xsrq_pingpong -n 10 -s 8192"):
                self.assertIn("success", output)

    def test_qperf(self) -> None:
        """No test is shorter than a second, so the groups run side by side."""
        with self.sending(MIB):
            runs = [(tests, self.launch(f"qperf -lp {port}"),
                     self.launch(f"qperf -lp {port} {HOST} -t 1 -ws 60 -to 60 "
                                 f"{tests} quit"))
                    for port, tests in enumerate(QPERF_GROUPS, 19765)]
            for tests, server, client in runs:
                output = self.finish(client).stdout
                self.finish(server)
                for test in tests.split():
                    self.assertRegex(output, rf"{test}:\n +\w+ += +[0.]*[1-9]")

    def test_fio(self) -> None:
        job = ("stdbuf -oL fio --name=rdma --ioengine=rdma --port=8998 "
               "--bs=64k --size=4m")
        for verb in ("write", "read", "send"):
            with self.subTest(verb), self.sending(4 * MIB):
                # It never retries a send, so every receive is posted at once.
                server = self.launch(f"{job} --rw=read --iodepth=64")
                self.read_until(server, "waiting for connection")
                client = self.launch(
                    f"{job} --rw=write --iodepth=4 --hostname={HOST} --verb={verb}")
                self.assertRegex(self.finish(client).stdout,
                                 r"(?s)err= 0.* io=4096KiB")
                self.finish(server)

    def ucx_perftest(self, options: str, size: int) -> None:
        with self.subTest(options), self.sending(20 * size):
            _, output = self.run_pair(
                f"ucx_perftest {options} -s {size} -n 20 -w 2")
            self.assertRegex(output, r"\nFinal: +20 ")

    def test_ucx_rc(self) -> None:
        transport = "-d softhca0:1 -x rc_verbs"
        self.ucx_perftest(f"{transport} -t am_lat", 32)
        self.ucx_perftest(f"{transport} -t put_bw -D zcopy", MIB)
        self.ucx_perftest(f"{transport} -t fadd", 8)
        self.env["UCX_TLS"] = "rc_v"
        self.ucx_perftest("-t tag_bw", MIB)

    def test_ucx_ud(self) -> None:
        self.ucx_perftest("-d softhca0:1 -x ud_verbs -t am_lat", 32)
        self.env["UCX_TLS"] = "ud_verbs"
        self.ucx_perftest("-t tag_bw", 256 * KIB)

    def test_fi_pingpong(self) -> None:
        for endpoint in ("msg", "rdm"):
            for size, shown in ((64, "64"), (MIB, "1m")):
                with self.subTest(endpoint, size=size), self.sending(10 * size):
                    for output in self.run_pair(
                            f"fi_pingpong -p verbs -e {endpoint} -c -I 5 -S {size}"):
                        self.assertRegex(output, rf"\n{shown} +5 +=5 ")

    def mpirun(self, program: str, ranks: int, flags: str) -> None:
        shutil.copy(Path(os.environ["MPI_PROGRAMS"], f"test-{program}"),
                    self.scratch / program)
        self.env["HOME"] = str(self.scratch)
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
        root = "" if self.locked_down else "--allow-run-as-root"
        job = self.launch(
            f"taskset -c {cores} mpirun.openmpi {root} -n {ranks} "
            f"--oversubscribe --bind-to none {flags} ./{program}")
        self.assertEqual(self.finish(job).stdout, f"{ranks} ranks agree\n")

    def mpi(self, mode: str, flags: str) -> None:
        self.env["SOFTHCA_MEMORY"] = mode
        with self.sending(RANKS * 16 * MIB):
            self.mpirun("collectives", RANKS, flags)

    def test_mpi_ucx(self) -> None:
        self.mpi("auto", MPI_UCX)

    def test_mpi_ucx_copied(self) -> None:
        self.mpi("copy", MPI_UCX)

    def test_mpi_libfabric(self) -> None:
        self.mpi("auto", MPI_LIBFABRIC)


class Root(Unprivileged):
    locked_down = False

    def test_mpi_ten_ranks_send_to_one(self) -> None:
        with self.sending(10 * 10000 * 4):
            self.mpirun("incast", 11, MPI_UCX)
