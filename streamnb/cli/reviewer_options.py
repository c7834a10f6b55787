"""The machine reviewer's options of serve."""

import functools
import os
from pathlib import Path
from typing import Annotated, Any

from streamnb.cli.options import setting
from streamnb.errors import InputError

REVIEWER_SHARE = 0.002
"""The autopilot's review budget beside a machine reviewer, unless one is given. Where spam is rare, most held
messages are ham, so with the usual budget a reviewer's mistakes cost more than no filter."""

_reviewer = functools.partial(setting, panel="Machine reviewer")


def reviewer_options(
    reviewer_url: Annotated[
        str | None,
        _reviewer(
            "--reviewer-url URL",
            "Send held messages to this OpenAI-compatible API, at URL/chat/completions. "
            f"--review-share is then {REVIEWER_SHARE} by default.",
        ),
    ] = None,
    reviewer_model: Annotated[str | None, _reviewer("--reviewer-model NAME", "The model to ask.")] = None,
    reviewer_description: Annotated[
        str | None, _reviewer("--reviewer-description TEXT", "What is spam here, in your words.")
    ] = None,
    reviewer_description_file: Annotated[
        Path | None, _reviewer("--reviewer-description-file FILE", "A file with that description.")
    ] = None,
    reviewer_key_file: Annotated[
        Path | None,
        _reviewer("--reviewer-key-file FILE", "The API key, unless STREAMNB_REVIEWER_KEY has it."),
    ] = None,
    reviewer_calls: Annotated[
        int,
        _reviewer("--reviewer-calls N", "The most calls in a UTC day, failed ones too.", min=1, max=10**9),
    ] = 500,
    reviewer_timeout: Annotated[
        int, _reviewer("--reviewer-timeout S", "Seconds that a call may take.", min=1, max=3600)
    ] = 60,
) -> dict[str, Any]:
    """The arguments of `Service.start_reviewer`, or none. The key has no flag, since ps shows flags."""
    if reviewer_url is None:
        if reviewer_model or reviewer_description or reviewer_description_file or reviewer_key_file:
            raise InputError("the reviewer's options take effect only with --reviewer-url")
        return {}
    if reviewer_description and reviewer_description_file:
        raise InputError("give either --reviewer-description or --reviewer-description-file")
    description = (reviewer_description or _text_of(reviewer_description_file) or "").strip()
    if not reviewer_model or not description:
        raise InputError("--reviewer-url needs --reviewer-model, and a --reviewer-description of your spam")
    from streamnb.review.chat import Chat

    key = os.environ.get("STREAMNB_REVIEWER_KEY") or _text_of(reviewer_key_file)
    chat = Chat(reviewer_url, reviewer_model, description, key, reviewer_timeout)
    return {"chat": chat, "budget": reviewer_calls}


def _text_of(path: Path | None) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig").strip() if path else None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8") from None
