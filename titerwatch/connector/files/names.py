"""What column names, units and batch ids mean, however they are spelled."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, TypeVar

from titerwatch.analysis import listing
from titerwatch.errors import InputError

T = TypeVar("T")

_SECONDS = {
    word: seconds
    for seconds, words in {
        0.001: "ms msec millisecond milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "min mins minute minutes minuten",
        3600.0: "h hr hrs hour hours std stunden",
        86400.0: "d day days tag tage",
    }.items()
    for word in words.split()
}
_BRACKETS = re.compile(r"(.*\S)\s*(?:\[([^\[\]]*)\]|[(\uff08]([^()]*)[)\uff09])")
_SYMBOL = (
    r"[kmμunpcdh]?(?:g|l|m|mol|osm|bar|barg|pa|v|a|w|s|hz|nm|u|iu)|%\s?\w*|°\s?[cfk]?|deg\s?[cf]|[cfk]|ph|rpm"
    r"|[sn]?m?lp[mh]|s?ccm|vvm|psi[ga]?|mmhg|torr|au|od|ntu|[pf]f|pp[mb]|cells?|vc|1|-|sat|mio\.?|million"
    r"|x?\s?10\s?[\^e*]?\s?\d+|1?e\d+|[dh]|hrs?|hours?|mins?|minutes?|sec|seconds?|days?|units?|n/?a"
)
_UNIT = re.compile(
    rf"(?:(?:{_SYMBOL})(?:\^?-?\d)?(?:\s*[/·*\s]\s*|$))+|[ymdhs]{{2,4}}(?:[-./: ][ymdhs]{{2,4}})+"
)

# These match a name's words, in lower case, joined without spaces.
_NUMBER = "(?:id|no|nr|num|number|nummer|name|code)?"
BATCH = re.compile(f"(?:batch|charge|chargen){_NUMBER}")
RUN = re.compile(f"(?:run|lot|experiment|exp|fermentation|cultivation|culture){_NUMBER}")
ROW_ID = re.compile(f"id|name|(?:sample|row){_NUMBER}")
CLOCK = re.compile(
    "t|ts|tstamp|zeit|uhrzeit|zeitstempel|datum(?:zeit|uhrzeit)?|age|eft|(?:unix|epoch)(?:time)?|sampled(?:at)?"
    "|(?:sample|sampling|local|utc|source)?(?:date(?:and)?(?:time)?|time(?:stamp|point)?)(?:utc|local(?:time)?)?"
    "|elapsed(?:time)?|timeelapsed|(?:process|batch|culture|run|f|fermentation|rel|relative)(?:time|age)"
    "|cultivationtime|prozesszeit|(?:culture|batch|process)duration"
    "|(?:elapsed|process|batch|culture|cultivation|run|sample|sampling|working|production)?"
    "(?:days?|hours?|minutes?|seconds?)|[dh]|hrs?|min|sec"
    "|(?:days?|hours?|time)(?:no|number|(?:of|in)culture|(?:post|since|after|from)(?:inoc.*|start))"
)
COUNTER = re.compile(
    "(?:sample|row|record|scan|obs|observation|point)(?:id|no|nr|num|number|index)?|index|idx|no|nr|id|"
)
LABEL = re.compile(
    f"(?:batch|process|recipe|true)?(?:phase|step|stage|label|disposition|class)(?:{_NUMBER}|label|index)"
    "|comments?|notes?|remarks?|operator|status|quality"
)
STEP = re.compile(f"(?:batch|process|recipe|current|active)?(?:phase|step|stage|schritt){_NUMBER}")
REACTOR = re.compile(f"(?:(?:bio)?reactor|unit|vessel|ferment[eo]r){_NUMBER}")
CONTEXT = re.compile(
    f"{REACTOR.pattern}|(?:suite|site|train|operator|campaign|clone){_NUMBER}"
    f"|.+(?:(?<!pi)lot|batch){_NUMBER}|lot.*"
)
PRODUCT = re.compile(f"(?:product|molecule){_NUMBER}")
START = re.compile("(?:batch)?(?:start|started|inoculation|inoculated)(?:date|time|datetime|at|on)?")
END = re.compile("(?:batch)?(?:end|ended|stop|finish|harvest|harvested)(?:date|time|datetime|at|on)?")
TAG = re.compile(
    "(?:tag|variable|parameter|measurement|signal|analyte|assay|test|sensor|channel|item|field|metric)"
    "(?:name|id|path|index)?|(?:var|point|node)(?:name|id)|name|fqn"
)
TYPED_VALUE = re.compile("(?:real|float|double|analog|int|integer|long|bool|boolean|discrete)(?:value|val)")
VALUE = re.compile(
    f"(?:var|tag|numeric|num)?(?:values?|val)|{TYPED_VALUE.pattern}|result|reading|wert|messwert|ergebnis"
)
# Names that do not say what was measured.
ANY_VALUE = re.compile(f"{VALUE.pattern}|valuey|pv|data|(?:min|max|avg|mean|average)(?:imum)?(?:value)?")
REPLICATE = re.compile(f"(?:rep|replicate|repeat|duplicate|aliquot|injection){_NUMBER}")
PERSON = re.compile(f"(?:analyst|operator|user|initials|technician|(?:sampled|measured)?by){_NUMBER}")
REACTOR_ID = re.compile(
    r"(?:[sb]?r|rx|sub|fer|ferm)[-_]?\d+[a-z]?"
    r"|(?:(?:bio)?rea[ck]tor|unit|vessel|ferment[eo]r)[-_ ]?(?:\d+|[a-z]\b)",
    re.IGNORECASE,
)
UNIT = re.compile("units?|uom|engunits?|einheit")
STATUS = re.compile("(?:status|quality)(?:code)?")
SUMMARY = re.compile("(?:grand)?totals?|sum|summe|gesamt|mean|average|avg|median|std|stdev|sd|min|max")
_INVISIBLE = re.compile("[\0\u200b-\u200f\ufeff\u00ad]")
_WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0$")


def tidy(text: str) -> str:
    """Text without invisible characters, and with single spaces."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", tidy(text).replace("º", "°")).casefold()


def label_key(text: str) -> str:
    """The same for "good", "Good" and "good."."""
    return _folded(text).rstrip(".")


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """The same for names that differ in case, spaces, hyphens or underscores alone."""
    return re.sub(r"[\s_-]+", "", _folded(name))


def looks_like_unit(text: str) -> bool:
    return len(text) <= 30 and bool(_UNIT.fullmatch(_folded(text).strip("[]() ")))


def split_unit(name: str) -> tuple[str, str]:
    """ "Glucose [g/L]" gives ("Glucose", "g/L"). Round brackets count only around a known unit."""
    found = _BRACKETS.fullmatch(name)
    if found and found[2] is not None and not found[2].isdigit():
        return found[1], found[2].strip()
    if found and found[3] and not found[3].isdigit() and looks_like_unit(found[3]):
        return found[1], found[3].strip()
    return name, ""


def unit_key(unit: str) -> str:
    """The same for spellings of one unit, such as "°C" and "degC", or "lpm" and "L/min"."""
    key = re.sub(r"[\s^]", "", _folded(unit)).replace("μ", "u").replace("deg", "°").lstrip("x×")
    key = re.sub(r"^(1?e|10e)6", "106", key)
    key = {"c": "°c", "lpm": "l/min", "mlpm": "ml/min", "1/min": "rpm", "percent": "%", "-": ""}.get(key, key)
    # Case matters in mM (millimolar) and mm.
    return "mmol/l" if unit.strip() == "mM" else key


def seconds_in(unit: str) -> float | None:
    return _SECONDS.get(unit.strip(" .").casefold())


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W_]+", _folded(spaced))


def _stems(name: str) -> tuple[str, ...]:
    found = _BRACKETS.fullmatch(name)
    parts = words(found[1] if found else name)
    if len(parts) > 1 and seconds_in(parts[-1]):
        return "".join(parts), "".join(parts[:-1]).removesuffix("in")
    return ("".join(parts),)


@lru_cache(maxsize=4096)
def is_a(kind: re.Pattern[str], name: str) -> bool:
    """Whether a column's name, with or without its unit, is of a kind such as BATCH or CLOCK."""
    stems = _stems(name)
    return any(map(kind.fullmatch, stems if kind is CLOCK else stems[:1]))


def is_reactor_column(name: str) -> bool:
    """ "Vessel", "pioreactor_unit" or "Reactor position", but not "Reactor temperature"."""
    return is_a(REACTOR, name) or bool(
        re.fullmatch(rf".*(?:rea[ck]tor|vessel|ferment[eo]r)(?:unit|position|{_NUMBER})", _stems(name)[0])
    )


def as_written(name: str) -> str:
    """A column's name without the place that tells it from others of that name."""
    return re.sub(r" \(column \d+\)$", "", name)


def first_of(kind: re.Pattern[str], names: Iterable[str]) -> str | None:
    return next((name for name in names if is_a(kind, name)), None)


def match_name(wanted: str, names: Iterable[str]) -> str | None:
    """The one name that `wanted` means: as written, but for case and spacing, or without a unit."""
    found = matching([wanted], list(names))
    return found[0] if len(found) == 1 else None


def matching(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """All names that are meant by any of `wanted`."""
    found = []
    for each in wanted:
        for key in (str, name_key, lambda name: name_key(split_unit(name)[0])):
            own = key(each)
            if same := [name for name in names if key(name) == own]:
                found += same
                break
    return found


def aliased(names: Sequence[str], aliases: Mapping[str, str], where: str) -> list[str]:
    """The names, with each that has an alias replaced by it."""
    new = {name: alias for wanted, alias in aliases.items() for name in matching([wanted], names)}
    owners: dict[str, str] = {}
    for name in names:
        if (other := owners.setdefault(new.get(name, name), name)) != name:
            raise InputError(
                f"{where}: {other!r} and {name!r} would both be {new.get(name, name)!r}. "
                "Leave one out with --ignore, or give it another --alias."
            )
    return list(owners)


def require_name(wanted: str, names: Iterable[str], where: str) -> str:
    names = list(names)
    if found := match_name(wanted, names):
        return found
    raise InputError(f"{where} has no column {wanted!r}. {hint(wanted, names)}")


def hint(wanted: str, names: Sequence[str]) -> str:
    close = get_close_matches(wanted, names, n=3)
    return f"Did you mean {' or '.join(map(repr, close))}?" if close else f"It has: {listed(names)}."


def listed(names: Iterable[str], most: int = 12) -> str:
    """A file's own text may be of any length, so each name is cut too."""
    return listing.listed([name[:60] for name in names], most)


def batch_name(cell: str) -> str:
    """An id as the user wrote it, but for the ".0" that spreadsheets and DataFrames add to whole numbers."""
    return whole[1] if (whole := _WHOLE_NUMBER.match(name := tidy(cell))) else name


@lru_cache(maxsize=4096, typed=True)
def batch_key(name: str) -> str:
    """The same for "007", "7" and "7.0", and for "b12" and "B12"."""
    return re.sub(r"^0+(?=\d+$)", "", _folded(batch_name(str(name))))


def mentions(text: str, name: str) -> bool:
    """Whether `name` stands in `text` as whole words: B12 does in "B12_day3", but not in "B123"."""
    return bool(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_]|\.\d)", text, re.IGNORECASE))


def one_mentioned(text: str, ids: Iterable[str]) -> str:
    """The one id that a sample's name speaks of, or "". A short number could be anything."""
    folded = text.casefold()
    found = [name for name in dict.fromkeys(ids) if name.casefold() in folded and mentions(text, name)]
    found = [name for name in found if not name.isdigit() or len(name) > 3]
    found = [name for name in found if not any(name in other and name != other for other in found)]
    return found[0] if len(found) == 1 else ""


class ByBatch(dict[str, T]):
    """A dict that keeps ids as they were first written, and finds them by `batch_key`."""

    def __init__(self, items: Iterable[tuple[str, T]] = ()) -> None:
        super().__init__()
        self._spellings: dict[str, str] = {}
        for name, value in items:
            self[name] = value

    def spelling(self, name: str) -> str:
        return self._spellings.get(batch_key(name), name)

    def __setitem__(self, name: str, value: T) -> None:
        super().__setitem__(self._spellings.setdefault(batch_key(name), name), value)

    def __getitem__(self, name: str) -> T:
        return super().__getitem__(self.spelling(name))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self.spelling(str(name)))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self.spelling(name), default)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self.items()),)
