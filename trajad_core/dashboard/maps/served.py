"""Map data that the browser fetches once by URL, so that a rerun sends only what changed.

Data behind a URL is also never evaluated, as an inline string starting with "@@=" would be.
"""

import hashlib
import json
import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import streamlit as st
from streamlit import runtime


@dataclass(frozen=True, eq=False)
class Served:
    content: bytes
    mimetype: str = "application/json"

    @classmethod
    def json(cls, value: Any) -> "Served":
        return cls(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def url(self, slot: str) -> str:
        """Call it on every run. New content in a slot frees the old."""
        if not runtime.exists():  # a script run without a server has no browser to serve
            return ""
        # The URL needs no cookie, hence the salt. Streamlit hashes only samples of a large file, hence
        # the digest. This is Streamlit's internal API.
        salt = st.session_state.setdefault("url_salt", secrets.token_hex(16))
        manager = runtime.get_instance().media_file_mgr
        return manager.add(self.content, self.mimetype, f"trajad/{slot}", salt + self.digest).lstrip("/")
