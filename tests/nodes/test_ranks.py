# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One node for each rank of mpirun."""

import test_applications
from harness import DEVICE
from test_applications import MPI_LIBFABRIC, MPI_UCX, RANKS

NOTE = (f"sh -c 'cat {DEVICE}/node_desc {DEVICE}/ports/1/lid >$OMPI_COMM_WORLD_RANK.seen "
        "&& exec $0'")


class Ranks(test_applications.Unprivileged):
    def assert_one_node_each(self):
        seen = [(self.scratch / f"{rank}.seen").read_text().split() for rank in range(RANKS)]
        self.assertEqual([node for node, _, _ in seen], [f"rank{i}" for i in range(RANKS)])
        self.assertEqual(len({lid for _, _, lid in seen}), RANKS)

    def test_around_mpirun(self):
        self.env["SOFTHCA_NODE"] = "rank%r"
        self.mpi("auto", f"{MPI_UCX} {NOTE}")
        self.assert_one_node_each()

    def test_around_each_rank(self):
        self.mpi("auto", f"{MPI_LIBFABRIC} {self.softhca} run --node rank%r {NOTE}")
        self.assert_one_node_each()
