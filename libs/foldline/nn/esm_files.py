"""Locating and downloading ESM-2's files, without importing PyTorch."""

from pathlib import Path

from foldline.errors import SetupError

REPOSITORY = "facebook/esm2_t33_650M_UR50D"
REVISION = "08e4846e537177426273712802403f7ba8261b6c"
FILES = ("config.json", "vocab.txt", "model.safetensors")
# httpcore2 passes a timeout to epoll, which raises OverflowError above 2**31 ms (24.8 days).
_MAX_TIMEOUT_SECONDS = 86_400


def download_esm_files(output_directory: Path | None = None) -> Path:
    """Download ESM-2 (2.6 GB) to `output_directory`, by default Hugging Face's cache, and return its directory."""
    from huggingface_hub import constants, hf_hub_download

    # The environment variables override hf_hub_download's arguments, so the values read from them are capped.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    try:
        # With a commit hash, a cached file is returned without a request.
        paths = [hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=output_directory) for name in FILES]
    except Exception as error:
        raise SetupError(
            f"could not download {REPOSITORY} ({type(error).__name__}: {error}); "
            "without network access, set FOLDLINE_ESM to a directory that contains it"
        ) from error
    return Path(paths[0]).parent


def locate_esm(directory: Path | None = None) -> Path:
    """Return `directory` after checking its files, or else Hugging Face's cached copy, downloaded if absent."""
    if directory is None:
        return download_esm_files()
    if missing := [name for name in FILES if not (directory / name).is_file()]:
        raise SetupError(f"{directory} does not hold {REPOSITORY}: {', '.join(missing)} not found")
    return directory


def describe_esm_source(directory: Path | None) -> dict[str, str]:
    """Return ESM-2's entry for a result's record of weights."""
    return {REPOSITORY: "local folder" if directory else REVISION}
