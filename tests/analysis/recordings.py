"""Generated recordings as lists of events, to be changed as a profiler or a user would."""

from dataclasses import replace

from sample_traces.generator import trace_document

GPU = ("kernel", "gpu_memcpy", "gpu_memset")


def codes(result):
    return {warning.code for warning in result.warnings}


def events_of(steps, **recording):
    return [x for x in trace_document(steps, **recording)["traceEvents"] if x["ph"] == "X"]


def pick(events, *categories, name=""):
    """By time; the kernels, unless `categories` say otherwise."""
    wanted = categories or ("kernel",)
    found = (x for x in events if x["cat"] in wanted and name in x["name"])
    return sorted(found, key=lambda x: x["ts"])


def without(events, dropped):
    gone = set(map(id, dropped))
    return [event for event in events if id(event) not in gone]


def relabelled(steps, labels, category="user_annotation", **recording):
    """Each step under its label; None leaves it without one."""
    events = events_of(steps, annotations="profiler_step", **recording)
    ranges = pick(events, "user_annotation", name="ProfilerStep")
    kept = without(events, pick(events, "user_annotation", "gpu_user_annotation", name="Profiler"))
    named = zip(ranges, labels, strict=True)
    return kept + [x | {"name": label, "cat": category} for x, label in named if label]


def without_grids(step):
    return [replace(kernel, tokens=0) for kernel in step]
