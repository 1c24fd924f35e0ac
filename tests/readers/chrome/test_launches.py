"""Events joined to their launches, and launches to the spans around them."""

from hypothesis import given
from hypothesis import strategies as st

from kernelpair.model.trace import LaunchKind, SpanKind
from tests.readers.chrome.traces import call, callers, codes, event, kernel


def test_only_calls_that_launch_work_are_launches(read):
    names = ["cudaLaunchKernel", "hipGraphLaunch", "cudaMemsetAsync", "cuLaunchKernelEx"]
    names += ["cudaStreamSynchronize", "cudaLaunchHostFunc", "cudaGraphAddMemcpyNode"]
    trace = read([call(10 * i, i, name) for i, name in enumerate(names, 1)] + [kernel("k", 15)])
    kinds = [LaunchKind.KERNEL, LaunchKind.GRAPH, LaunchKind.COPY, LaunchKind.KERNEL]
    assert trace.launches.kind.tolist() == kinds


def test_a_graph_launch_has_many_events_and_an_orphan_has_none(read):
    events = [kernel("orphan", 1, correlation=4), kernel("a", 20), kernel("b", 30)]
    trace = read([call(10, 1, "cudaGraphLaunch"), *events])
    assert (trace.events.launch.tolist(), codes(trace)) == ([-1, 0, 0], [])


def test_a_driver_call_inside_a_runtime_call_is_one_launch(read):
    same_id = [call(10, 1, dur=5), call(11, 1, "cuLaunchKernel"), kernel("a", 20)]
    own_id = [call(30, 2, dur=5), call(31, 3, "cuLaunchKernel"), kernel("b", 40, correlation=3)]
    trace = read(same_id + own_id)
    assert trace.launches.start.tolist() == [10_000, 30_000]
    assert (trace.events.launch.tolist(), codes(trace)) == ([0, 1], [])


def test_a_call_recorded_twice_is_one_launch(read):
    trace = read([call(10, 1), call(10, 1), kernel("k", 20)])
    assert (len(trace.launches), codes(trace)) == (1, [])


def test_another_process_s_launches_are_not_lost_kernels(read):
    assert len(read([call(10, 1), call(11, 2, pid=200), kernel("k", 20)]).launches) == 1


def test_gpu_annotations_follow_a_changed_pid(read):
    trace = read(
        [kernel("k", 20) | {"pid": 50}, event("gpu_user_annotation", "step", 19, 5, 50, 7)]
    )
    assert (trace.device.index, trace.names) == (0, ("k", "step"))


def test_launches_during_graph_capture_are_not_lost_kernels(read):
    events = [
        call(1, 1),  # the recording begins inside a capture
        call(3, 2, "cudaStreamEndCapture"),
        call(5, 3),
        call(10, 4, "cudaStreamBeginCapture"),
        call(12, 5, tid=101),
        call(14, 6, "cudaStreamEndCapture"),
        call(20, 7),
        kernel("k", 30, correlation=7),
    ]
    assert read(events).launches.start.tolist() == [5000, 20_000]


def test_an_id_of_zero_joins_nothing(read):
    trace = read([call(1, 0), kernel("nccl", 5, correlation=0)])
    assert (trace.events.launch.tolist(), codes(trace)) == ([-1], ["ZERO_CORRELATION_IDS"])


def test_a_repeated_id_joins_the_latest_launch_before_the_event(read):
    trace = read([call(10, 1), call(30, 1), kernel("a", 5), kernel("b", 20), kernel("c", 40)])
    assert (trace.events.launch.tolist(), codes(trace)) == ([0, 0, 1], ["REPEATED_CORRELATION_IDS"])


def test_each_device_gets_only_its_own_launches_and_spans(read_all):
    events = [event("gpu_user_annotation", "on the gpu", 20, 5, pid=1, tid=7)]
    for device in (0, 1):
        events += [
            event("user_annotation", f"step of {device}", 0, 50, tid=device),
            call(10, device + 1, tid=device),
            call(12 + device, device + 11, tid=device),  # its kernel is lost
            kernel(f"k{device}", 20, correlation=device + 1, device=device),
        ]
    first, second = read_all(events)
    assert first.launches.start.tolist() == [10_000, 12_000]
    assert second.launches.start.tolist() == [10_000, 13_000]
    assert first.names == ("k0", "step of 0")
    assert second.names == ("k1", "on the gpu", "step of 1")
    assert second.spans.kind.tolist() == [SpanKind.ANNOTATION, SpanKind.GPU_ANNOTATION]


def test_rounding_neither_nests_siblings_nor_orphans_children(read):
    events = [
        event("user_annotation", "step 1", 0, 101),
        event("user_annotation", "step 2", 100, 100),
        event("cpu_op", "outer", 110, 20),
        event("cpu_op", "inner", 111, 20),
        event("cpu_op", "on another thread", 105, 50, tid=5),
    ]
    trace = read([*events, call(115, 1), kernel("k", 140)])
    assert callers(trace, 0) == ["step 2", "outer", "inner"]


@given(st.recursive(st.just([]), lambda children: st.lists(children, max_size=4), max_leaves=40))
def test_any_call_tree_is_recovered(read, tree):
    events, expected = [], []

    def run(children, path, time):
        start = time
        for i, child in enumerate(children):
            time = run(child, [*path, f"op{len(path)}.{i}"], time)
        expected.append(path)
        events.append(event("cpu_op", path[-1], start, time + 2 - start))
        events.extend([call(time, len(expected)), kernel("k", time, correlation=len(expected))])
        return time + 2

    run(tree, ["root"], 0)
    trace = read(events)
    assert [callers(trace, i) for i in range(len(expected))] == expected
