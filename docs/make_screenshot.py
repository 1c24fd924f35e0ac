"""Writes docs/screenshot.svg from the synthetic demo: `python docs/make_screenshot.py`."""

import asyncio
import os
import re
from pathlib import Path

from kernelpair.model.options import TraceInput
from kernelpair_tui.app.application import KernelpairApp

DOCS = Path(__file__).parent
SAMPLES = DOCS.parent / "sample_traces" / "pairs"
FONTS = "Menlo, 'DejaVu Sans Mono', Consolas, 'Liberation Mono'"


async def screenshot() -> str:
    app = KernelpairApp(*(TraceInput(SAMPLES / f"moe_{v}.json.gz") for v in ("amd", "nvidia")))
    async with app.run_test(size=(156, 39)) as pilot:
        while app.session.loading:
            await pilot.pause(0.05)
        if app.session.error:
            raise app.session.error
        await pilot.press("space", "2", "/", *"atten", "enter", "escape")
        await pilot.pause(0.2)
        return app.export_screenshot(title="kernelpair demo (synthetic traces)")


def without_remote_fonts(svg: str) -> str:
    svg = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL)
    return svg.replace("Fira Code", FONTS)


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    svg = without_remote_fonts(asyncio.run(screenshot()))
    (DOCS / "screenshot.svg").write_text(svg, encoding="utf-8")
