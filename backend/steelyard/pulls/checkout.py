"""A pull request's whole tree in a temporary folder, for tests that the user asked to run."""

import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from steelyard.domain.reviews import ReviewHeader
from steelyard.domain.settings import Settings
from steelyard.forges.forge import ForgeError
from steelyard.forges.github.forge import open_github
from steelyard.forges.github.references import parse_reference


@contextmanager
def checked_out(settings: Settings, review: ReviewHeader) -> Iterator[Path]:
    """At the commit that was reviewed."""
    with tempfile.TemporaryDirectory(prefix="steelyard-pull-") as folder:
        with tempfile.TemporaryFile() as archive, open_github(settings) as forge:
            pull = forge.pull(parse_reference(review.title))
            forge.download(pull, review.commit or pull.head, archive)
            archive.seek(0)
            try:
                with tarfile.open(fileobj=archive) as tar:
                    tar.extractall(folder, filter="data")
            except tarfile.TarError as error:
                raise ForgeError(
                    f"The tree of {review.title} cannot be unpacked: {error}"
                ) from error
        yield next(Path(folder).iterdir())
