"""The names by which the fields of tables are recognised. docs/formats.md lists them."""

import functools
import re
from collections.abc import Iterable

TOTAL = "hftune_score"  # the field that `rerank` adds


def _names(names: str) -> re.Pattern[str]:
    return re.compile("|".join(names.split()))


SENTENCE_ID = _names(
    "(sentence|sent|segment|seg|utterance|utt|query|prompt|question|task|problem|example|group|custom|unique)_?id "
    "sid qid utt"
)
ANY_ID = _names("id key uid uuid idx (doc|document|request)_?id audio_filepath")
SOURCE = _names("source src (source|src|input)_text prompt question problem query input instruction messages")
OUTPUT = _names(
    "hypothesis hyp candidate translation mt output completion response generation generated_text prediction "
    r"pred_text(_.+)? model_(output|response|answer) message\.content (.+\.)?output\.content\.text"
)
ANY_TEXT = _names("text transcript transcription solution content answer sentence document doc_id pred")
REFERENCE = _names("(ref|reference)(s|[._]?[0-9]+|_[a-d]|_text)?")
TARGET = _names("(target|tgt|gold)(_text|[._]?[0-9]+)? ground_truth")
CANDIDATES = _names(
    r"(.+\.)?(candidates|hypotheses|hyps|n_?best|translations|outputs|completions|responses|generations|choices|beams"
    "|samples|predictions|texts|resps|filtered_resps)"
)
NOTE = _names(
    "(note|comment|remark|error)s? reason reasoning rationale explanation description title category domain topic "
    "(model|system|speaker|file)(_?name)? path date time timestamp"
)
GROUP = _names("features scores")
IDENTIFIER = _names("(.*_)?(id|idx) index seed created unnamed.* __index_level_[0-9]+__")

# Where OpenAI's and vLLM's servers put their candidates and texts.
NESTED = ("response.body.choices", "message.content", "response.body.output.content.text", "output.content.text")

_SEPARATORS = re.compile(r"[\s-]+")
_TEXTUAL = (SENTENCE_ID, ANY_ID, SOURCE, OUTPUT, ANY_TEXT, REFERENCE, TARGET, CANDIDATES)


def plain(name: str) -> str:
    """Normalise a name, so that `Utt ID`, `utt-id` and `utt_id` are equal."""
    return name.lower() if name.isidentifier() else _SEPARATORS.sub("_", name.strip().lower())


def matching(names: Iterable[str], *kinds: re.Pattern[str]) -> list[str]:
    """The names that match the first pattern, then those that match the second, and so on."""
    return [name for kind in kinds for name in names if kind.fullmatch(plain(name))]


@functools.lru_cache(1 << 12)
def has_role(name: str) -> bool:
    return bool(matching([name], *_TEXTUAL))


def find(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that equals `name`, ignoring letter case if need be. None if there isn't exactly one."""
    alike = [one for one in names if plain(one) == plain(name)]
    return name if name in alike else alike[0] if len(alike) == 1 else None
