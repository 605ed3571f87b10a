"""The model in memory, with its prompt cache."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2

from wmo_local.batching import Job

# A shorter prefix is read again faster than it is worth keeping.
SHORTEST_CACHED = 32


class Decoder:
    """`room` is how many tokens of prefixes it may keep. One thread uses it at a time."""

    def __init__(self, folder: Path, end_tokens: list[int], *, room: int, threads: int) -> None:
        self._generator = ctranslate2.Generator(str(folder), intra_threads=threads)
        self._end_tokens, self._room = end_tokens, room
        self._cached: set[tuple[int, ...]] = set()

    def decode(self, batch: Sequence[Job]) -> None:
        """Write the output of jobs that have one prefix and one temperature."""
        prefix, temperature = batch[0].prefix, batch[0].temperature
        keep, known = len(prefix) >= SHORTEST_CACHED, prefix in self._cached
        if keep and not known:
            self._make_room(len(prefix))

        def on_token(step: Any) -> bool:
            job = batch[step.batch_id]
            job.output.append(step.token_id)
            return len(job.output) >= job.limit or time.monotonic() > job.deadline

        for index, job in enumerate(batch):
            job.output, job.cached = [], keep and (known or index > 0)
        self._generator.generate_batch(
            [_named(job.rest if keep else prefix + job.rest) for job in batch],
            static_prompt=_named(prefix) if keep else None,
            include_prompt_in_result=False,
            max_length=max(job.size for job in batch),
            end_token=self._end_tokens,
            sampling_topk=50 if temperature else 1,
            sampling_temperature=temperature or 1,
            callback=on_token,
        )
        if keep:
            self._cached.add(prefix)

    def surprise(self, tokens: Sequence[int]) -> float:
        """The mean negative log-probability of each token after the first."""
        (scored,) = self._generator.score_batch([_named(tokens)])
        return -float(sum(scored.log_probs)) / len(scored.log_probs)

    def _make_room(self, tokens: int) -> None:
        """CTranslate2 forgets a prefix only with the model, which reloads within a second."""
        if self._cached and tokens + sum(map(len, self._cached)) > self._room:
            self._generator.unload_model()
            self._generator.load_model()
            self._cached.clear()


def _named(tokens: Sequence[int]) -> list[str]:
    return [str(token) for token in tokens]
