"""What the CPU can do."""

import re
from pathlib import Path


def cpu_features() -> list[str]:
    """Its instruction sets, as Linux lists them; none on other systems."""
    description = Path("/proc/cpuinfo")
    found = description.exists() and re.search(r"^(?:flags|Features)\s*:(.*)", description.read_text(), re.MULTILINE)
    return found[1].split() if found else []
