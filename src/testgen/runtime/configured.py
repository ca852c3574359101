"""The project's configuration, which `testgen emit-conftest` fills in."""

from __future__ import annotations

from pathlib import Path
from typing import Any

PROJECT_ROOT = Path(__file__).parent
PROJECT: dict[str, Any] = {}
PROJECT_JOBS: dict[str, Any] = {}
