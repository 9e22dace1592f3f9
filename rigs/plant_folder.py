"""A plant's folder with its records open, for tests that hand in files."""

import openpyxl
import pandas as pd

from titerwatch.config.plant import load
from titerwatch.service.site import Site

SETTINGS = """
timezone = "Europe/Berlin"
[lab]
watch = "inbox"
aliases = { titer = ["IgG"] }
[sources.dcs]
url = "opc.tcp://127.0.0.1:1"
security = "none"
"""


class PlantFolder:
    """`units` is the rest of plant.toml."""

    def __init__(self, folder, units):
        self.folder, self.config = folder, folder / "plant.toml"
        self.config.write_text(SETTINGS + units, encoding="utf-8")
        self.site = Site(load(self.config))
        self.records = self.site.records

    def save(self, name, content):
        """Text as it is, a DataFrame as CSV, or rows of cells as a workbook."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
            return path
        workbook = openpyxl.Workbook()
        for row in content:
            workbook.active.append(row)
        workbook.save(path)
        return path
