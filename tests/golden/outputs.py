"""What the golden files hold, and the command that rewrites them.

python -m tests.golden.outputs reports    the sample pairs' reports
python -m tests.golden.outputs digests    the recordings that KERNELPAIR_TRACES names
"""

import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernelpair import InputError, Options, compare, render
from kernelpair.reports import TABLES
from sample_traces.generator import PAIRS

REPORTS = Path(__file__).parent / "reports"
DIGESTS = Path(__file__).parent / "real_traces.tsv"
SAMPLES = {
    "moe": ("moe_amd", "moe_nvidia"),
    "mamba": ("mamba_amd", "mamba_nvidia"),
    "hybrid": ("hybrid_amd", "hybrid_nvidia"),
    "fusion": ("eager", "fused"),
    "alone": ("hybrid_amd",),
}


def digest(result):
    launches = "".join(render(result, "csv", table="launches"))
    return hashlib.sha256(launches.encode()).hexdigest()[:16]


def reports(sample):
    """File name -> text. The launches are too many to keep, so their digest stands in."""
    result = compare(*(PAIRS / f"{name}.json.gz" for name in SAMPLES[sample]))
    texts = {
        f"{sample}.{suffix}": "".join(render(result, form))
        for form, suffix in {"json": "json", "text": "txt", "md": "md"}.items()
    }
    tables = [
        f"# {table}\n"
        + (digest(result) if table == "launches" else "".join(render(result, "csv", table=table)))
        for table in TABLES
    ]
    texts[f"{sample}.csv"] = "\n".join(tables).replace("\r\n", "\n") + "\n"
    return {name: text.replace(f"{PAIRS}/", "") for name, text in texts.items()}


def recorded_digests():
    """The files of each case, joined by a space -> the rest of its line."""
    return dict(line.split("\t", 1) for line in DIGESTS.read_text().splitlines())


def digest_line(folder, case):
    """The digest, with the verdict and the warnings beside it so that a diff can be read."""
    try:
        result = compare(*(folder / file for file in case.split()), options=Options(cache=False))
    except InputError as error:
        return f"refused\t{error.cause}"
    codes = " ".join(sorted({x.code for x in result.warnings if x.severity != "info"}))
    phase = result.judged[0]
    return f"{digest(result)}\t{phase.name}: {phase.verdict.text}\t{codes or '-'}"


def rewrite_reports():
    REPORTS.mkdir(exist_ok=True)
    for sample in SAMPLES:
        for name, text in reports(sample).items():
            (REPORTS / name).write_text(text)


def rewrite_digests():
    folder, cases = Path(os.environ["KERNELPAIR_TRACES"]), list(recorded_digests())
    with ThreadPoolExecutor(2) as pool:
        lines = list(pool.map(lambda case: f"{case}\t{digest_line(folder, case)}\n", cases))
    DIGESTS.write_text("".join(lines))


if __name__ == "__main__":
    {"reports": rewrite_reports, "digests": rewrite_digests}[sys.argv[1]]()
