"""Task results in the run's bucket, so that another worker finds them."""

import asyncio

from prefect.filesystems import WritableFileSystem

from dgem_matrix.jsonio import fingerprint
from dgem_matrix.store.location import Location

_PATIENCE = 5.0  # seconds; a result that is missed costs nothing, since the manifest knows the step


class BucketResults(WritableFileSystem):
    """Prefect's own RemoteFileSystem blocks the event loop, so a slow bucket would time out the targets' requests."""

    _block_type_name = "dgem-matrix task results"
    prefix: str

    async def read_path(self, path: str) -> bytes:
        return await asyncio.wait_for(asyncio.to_thread((Location(self.prefix) / path).read), _PATIENCE)

    async def write_path(self, path: str, content: bytes) -> None:
        await asyncio.wait_for(asyncio.to_thread((Location(self.prefix) / path).write, content), _PATIENCE)


async def results_beside(run: Location) -> BucketResults:
    block = BucketResults(prefix=str(run.parent / ".task-results"))
    await block.asave(f"results-{fingerprint(block.prefix)}", overwrite=True)
    return block
