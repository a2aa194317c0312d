"""Downloads a GGUF file from Hugging Face, into the cache that other programs share. It blocks."""

import contextlib
import logging
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import httpx2
import huggingface_hub as hub
from attrs import frozen
from huggingface_hub import constants, errors

from perch_lsp.errors import PerchError

# Apache-licensed and trained for tool calls; with its context, it fits in 8 GB of memory.
DEFAULT = "unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf"
_NAME = re.compile(
    r"(?:https://huggingface\.co/)?(\w[\w.-]*/[\w.-]+)/(?:(?:resolve|blob)/main/)?(.+\.gguf)"
)


@frozen
class HubFile:
    repository: str
    file: str

    @classmethod
    def named(cls, name: str) -> "HubFile | None":
        """Parse OWNER/REPOSITORY/FILE.gguf, or that file's address. Otherwise return None."""
        found = _NAME.fullmatch(name)
        return cls(found[1], found[2]) if found else None

    def cached(self) -> Path | None:
        with self._translate_errors():
            path = hub.try_to_load_from_cache(self.repository, self.file)
        return Path(path) if isinstance(path, str) else None

    def size(self) -> int:
        """Return the file's size in bytes, or raise if the disk has no room for it."""
        with self._translate_errors():
            size = hub.get_hf_file_metadata(hub.hf_hub_url(self.repository, self.file)).size or 0
        cache = Path(constants.HF_HUB_CACHE).absolute()
        free = shutil.disk_usage(next(one for one in (cache, *cache.parents) if one.exists())).free
        if size > free:
            raise PerchError(
                f"{self.file} takes {size / 1e9:.1f} GB, and {cache} has {free / 1e9:.1f} GB "
                "free. Make room, or set HF_HOME to a folder on another disk."
            )
        return size

    def download(self) -> Path:
        """Download the file and return its path. On a terminal, this draws a progress bar."""
        with self._translate_errors():
            return Path(hub.hf_hub_download(self.repository, self.file))

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        lead = f"Perch can't get {self.file} from {self.repository} on Hugging Face"
        try:
            yield
        except errors.HfHubHTTPError as error:
            status = error.response.status_code
            remedy = "try again later"
            if status in (401, 403, 404):
                remedy = "check the name, and for a gated model set HF_TOKEN"
            raise PerchError(f"{lead} (HTTP {status}); {remedy}.") from None
        except (httpx2.HTTPError, OSError, ValueError) as error:
            message = str(error).partition("\n")[0].rstrip(".")[:200]
            raise PerchError(
                f"{lead} ({message}). Try again, or give `perch-lsp local` a file that you have."
            ) from None
