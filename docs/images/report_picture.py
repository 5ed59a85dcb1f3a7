"""Redraw report.png, the top of the demo's report: python -m docs.images.report_picture [REPORT]"""

import sys
import tempfile
from pathlib import Path

from rackwise.cli.main import main
from tests.lab.browser import browser_page

WIDTH = 1000


def photograph(report: Path) -> None:
    with browser_page(WIDTH) as page:
        page.goto(report.resolve().as_uri())
        chart = page.locator("figure").first.bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": chart["y"] + chart["height"] + 8}
        page.screenshot(path=Path(__file__).with_name("report.png"), clip=top, full_page=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if len(sys.argv) < 2 and (code := main(["simulate", "--out", folder])):
            sys.exit(code)
        photograph(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(folder, "report.html"))
