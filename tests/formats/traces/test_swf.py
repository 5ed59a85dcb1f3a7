import pytest

from rackwise.model.errors import InputError

SWF = """\
; MaxNodes: 4
; MaxProcs: 32
; Partition: 1 batch
  1   0  5 100  9 -1 -1  8 200 -1 1 1 1 -1 1 1 -1 -1
  2  10 -1  50 -1 -1 -1 16  -1 -1 0 1 1 -1 1 2 -1 -1

  3  20 -1  -1  8 -1 -1  8 200 -1 5 1 1 -1 1 1 -1 -1
  4  30 -1  10 -1 -1 -1 -1 200 -1 5 1 1 -1 1 1 -1 -1
"""


@pytest.mark.parametrize("text", [SWF, "Our log\n" + SWF, SWF.replace("  ", "\t")])
def test_fields(read, text):
    jobs = read(text)
    assert (jobs.submit.tolist(), jobs.runtime.tolist()) == ([0, 10], [100, 50])
    assert (jobs.nodes.tolist(), jobs.limit.tolist()) == ([9, 16], [200, 0])
    assert str(jobs.recorded_wait.tolist()) == "[5.0, nan]"
    assert jobs.skipped == {"no_runtime": 1, "no_size": 1}
    assert "--cpus-per-node 8" in jobs.notes[0]


def test_processors_round_up_to_nodes(read):
    jobs = read(SWF, cpus_per_node=8)
    assert jobs.nodes.tolist() == [2, 2]
    assert not any("--cpus-per-node" in note for note in jobs.notes)


@pytest.mark.parametrize(("partition", "ids"), [("batch", ["1"]), ("2", ["2"])])
def test_partitions_go_by_the_headers_names(read, partition, ids):
    assert read(SWF, partition=partition).job_id.tolist() == ids


@pytest.mark.parametrize(
    ("row", "words"), [("5 1 2", "f:9: this row has 3 fields"), ("5 x" + " 1" * 16, "f:9: submit")]
)
def test_a_bad_row_is_named(read, row, words):
    with pytest.raises(InputError, match=words):
        read(SWF + row)
