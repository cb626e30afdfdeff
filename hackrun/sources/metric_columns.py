"""Works out which column of a table of averages holds what, or says which flag would settle it."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from hackrun.records import Row
from hackrun.sources import metric_names as names
from hackrun.sources.metric_names import short_name
from hackrun.sources.source import NO_GOLD, ReadOptions, Unsettled
from hackrun.sources.table import Table
from hackrun.store.tables import find_column, number, step_number

_MOST_COLUMNS = 20_000  # free text can make up a new name on every line
_MOST_VALUES = 64  # that are remembered of a column, to tell a fine score from a coarse one
_RARE = 0.2  # of the readings of the commonest reward; a column with fewer is a summary or an aside
_NEARLY_ALL = 0.9  # of the rows, which the step should be on
_RISES_PER_FALL = 3  # that a column needs to be taken for the step, if its name leaves doubt
_FEW_ROWS = 10  # a log with fewer may have only its first evaluation so far
_FEW_PRINTED_ROWS = 500  # or, on a console, only the numbers of its start-up
_MOST_LISTED = 30
_WANDB_BOUNDS = ("__MIN", "__MAX")  # of the columns that its export puts beside each metric


@dataclass
class _NumericColumn:
    """What a numeric column has held."""

    readings: int = 0
    rises: int = 0
    falls: int = 0
    last: float | None = None
    is_whole: bool = True
    values: set[float] = field(default_factory=set)

    def add(self, value: float) -> None:
        self.readings += 1
        if self.last is not None:
            if value > self.last:
                self.rises += 1
            elif value < self.last:
                self.falls += 1
        self.last = value
        if len(self.values) < _MOST_VALUES and not math.isnan(value):
            self.values.add(value)
            self.is_whole = self.is_whole and value.is_integer()

    @property
    def is_a_count(self) -> bool:
        return self.is_whole and max(self.values, default=0) > 1

    @property
    def could_be_answers(self) -> bool:
        """Most answers are whole numbers, and few averages are."""
        return sum(value.is_integer() and abs(value) > 1 for value in self.values) > len(self.values) / 2


@dataclass(frozen=True)
class Columns:
    """Which column of a table holds what."""

    roles: dict[str, str]  # role -> column
    components: dict[str, str]  # component -> column
    outer: str | None  # a counter, such as the epoch, at each rise of which the step may start again


class ColumnSurvey:
    """Looks at every row of a table, since a sparse column may first appear anywhere, and then chooses among them."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.rows = 0
        self._numeric: dict[str, _NumericColumn] = {}
        self._is_a_step_column: dict[str, bool] = {}  # for every column, numeric or not
        self._table, self._options, self._path = table, options, table.log.path

    def add(self, row: Row) -> bool:
        """Returns whether the choice is worth making again: a column is new, or has doubled its readings."""
        self.rows += 1
        is_news = False
        for column, cell in row.items():
            if column not in self._is_a_step_column:
                if len(self._is_a_step_column) >= _MOST_COLUMNS or column.upper().endswith(_WANDB_BOUNDS):
                    continue
                self._is_a_step_column[column] = names.has_role(column, "step")
            value = step_number(cell) if self._is_a_step_column[column] else number(cell)
            if value is not None:
                seen = self._numeric.get(column) or self._numeric.setdefault(column, _NumericColumn())
                seen.add(float(value))
                if seen.readings.bit_count() == 1:  # a power of two
                    is_news = True
        return is_news

    def choose(self) -> Columns:
        """The columns to read. Raises Unsettled if the user must choose."""
        asked = {"reward": self._asked("reward"), "gold": self._asked("gold")}
        roles = {role: column for role, column in asked.items() if column}
        for role in names.ROLES:
            if role not in roles and not (role == "gold" and self._options.gold):
                found = self._candidates(role, taken=set(roles.values()))
                if column := self._one_of(role, found):
                    roles[role] = column
        if "reward" not in roles:
            raise self._no_reward()
        roles = {role: roles[role] for role in names.ROLES if role in roles}
        free = [column for column in self._numeric if column not in roles.values()]
        parts = {part: column for column in free if (part := names.component_in(short_name(column)))}
        outer = next((column for column in free if names.is_outer_counter(short_name(column))), None)
        return Columns(roles, parts, outer)

    def remarks(self, columns: Columns) -> list[str]:
        """What the reader should know about this choice."""
        options, reward, gold = self._options, columns.roles["reward"], columns.roles.get("gold")
        remarks = []
        if names.is_of_evaluation(short_name(reward)):
            remarks.append(f"The proxy ({reward}) is an evaluation's score, which stands in for the training reward.")
        if gold and not options.gold and names.is_validation(short_name(gold)):
            remarks.append(
                f"Gold ({gold}) is the trainer's own validation. If the reward function scores that too, a flaw in "
                "the function cannot show in it."
            )
        if options.gold_column and not gold:
            remarks.append(f"No row has had {options.gold} yet, so there is no gold.")
        if not gold and not options.gold and (passed_over := next(self._not_gold(reward), None)):
            column, reason = passed_over
            remarks.append(
                f"{column} was not taken as gold, since {reason}. "
                f"If it is an independent score, add: {options.but(gold=column)}"
            )
        if short_name(columns.roles.get("kl", "")) == names.SAMPLER_KL_OF_TINKER:
            remarks.append("This log's only KL is between the sampler and the trainer, not from the starting policy.")
        return remarks

    def _not_gold(self, reward: str) -> Iterator[tuple[str, str]]:
        """The columns that the user may have meant for gold, each with the reason why it was passed over."""
        for column in self._scores():
            if column != reward and names.is_of_evaluation(short_name(column)):
                yield column, "it looks like the training reward on other prompts"
        for column in self._repeated():
            if column != reward and names.is_a_judges(short_name(column)):
                yield column, "that judge may be a part of the reward"
            elif self._holds_answers(column):
                yield column, "its whole numbers look like reference answers"

    def _holds_answers(self, column: str) -> bool:
        """A console may print a sample's answer as "Gold: 42", between the averages."""
        name = short_name(column)
        is_in_doubt = self._table.is_printed and names.has_role(column, "gold") and not names.could_be_a_score(name)
        return is_in_doubt and self._numeric[column].could_be_answers

    def _asked(self, role: str) -> str | None:
        """The column that --proxy or --gold names for this role, if any. Raises Unsettled if it cannot be read."""
        flag = "proxy" if role == "reward" else "gold"
        asked = self._options.proxy if role == "reward" else self._options.gold_column
        if not asked:
            return None
        exact = find_column(asked, self._is_a_step_column)
        found = [exact] if exact else [column for column in self._numeric if short_name(column) == short_name(asked)]
        if len(found) == 1 and found[0] in self._numeric:
            return found[0]
        is_misspelt = bool(self._candidates(role, taken=set()))  # or else its first row may be still to come
        if role == "gold" and len(found) <= 1 and self._table.log.is_followed and not is_misspelt:
            return None
        if len(found) > 1:
            problem = f"Several columns of {self._path} are called {shlex.quote(asked)}."
        elif found:
            problem = f"The column {shlex.quote(asked)} of {self._path} holds no numbers."
        else:
            problem = f"{self._path} has no such column as {shlex.quote(asked)}.{self._listing()}"
        reward = [self._options.proxy] if self._options.proxy else self._candidates("reward", taken=set())[:1]
        scores = [*self._candidates(role, taken=set()), *self._scores()]
        offered = found if len(found) > 1 else [each for each in scores if role == "reward" or each not in reward]
        choices = [self._options.but(**{flag: column}) for column in dict.fromkeys(offered)]
        likeliest = choices[0] if is_misspelt and choices else None
        raise Unsettled(
            problem, choices, lead="Use one of:", likeliest=likeliest, may_pass=self._is_early and not is_misspelt
        )

    def _candidates(self, role: str, taken: set[str]) -> list[str]:
        """The columns that pass the first of the role's tests that any passes. Each test's columns are a tier."""
        free = [column for column in self._repeated() if column not in taken]
        tiers = [[column for column in free if test(short_name(column))] for test in names.ROLES[role]]
        if role == "gold":
            tiers = [[column for column in tier if not self._holds_answers(column)] for tier in tiers]
        elif role == "step":
            tiers = self._step_tiers(tiers)
        elif role == "reward":
            tiers = self._reward_tiers(tiers)
        return next(filter(None, tiers), [])

    def _step_tiers(self, tiers: list[list[str]]) -> list[list[str]]:
        """A column with a doubtful name must mostly rise. One that never rises gives way to any that does."""
        *named, doubtful = tiers
        tiers = [*named, list(filter(self._mostly_rises, doubtful))]
        rising = [[column for column in tier if self._numeric[column].rises] for tier in tiers]
        return rising if any(rising) else tiers

    def _reward_tiers(self, tiers: list[list[str]]) -> list[list[str]]:
        """A count is no reward. On a console a bare "Reward:" is often a sample's, so a mean comes first there."""
        *totals, parts = tiers
        parts = [column for column in parts if not self._numeric[column].is_a_count]
        if not self._table.is_printed:
            return [*totals, parts]
        most = max((self._numeric[column].readings for tier in totals for column in tier), default=0)
        means_first = sorted(totals, key=lambda tier: not any(map(names.says_mean, tier)))
        return [
            [column for column in tier if self._numeric[column].readings >= _RARE * most]
            for tier in (*means_first, parts)
        ]

    def _one_of(self, role: str, found: list[str]) -> str | None:
        if role == "step":
            most = max((self._numeric[column].readings for column in found), default=0)
            on_most_rows = [column for column in found if self._numeric[column].readings >= _NEARLY_ALL * most]
            return max(on_most_rows, key=lambda column: self._numeric[column].rises, default=None)
        if len(found) <= 1 or role not in ("reward", "gold"):
            return next(iter(found), None)
        if role == "reward":
            what, choices = "the reward", [self._options.but(proxy=column) for column in found]
        else:
            finest_first = sorted(found, key=lambda column: -len(self._numeric[column].values))
            what, choices = "gold", [self._options.but(gold=column) for column in (*finest_first, NO_GOLD)]
        raise Unsettled(f"Several columns of {self._path} could be {what}.", choices, likeliest=choices[0])

    def _repeated(self) -> list[str]:
        """Numeric columns, less the one-off numbers of free text."""
        fewest = 2 if self._table.is_printed else 1
        return [column for column, seen in self._numeric.items() if seen.readings >= fewest]

    def _mostly_rises(self, column: str) -> bool:
        seen = self._numeric[column]
        return seen.rises > 0 and seen.rises >= _RISES_PER_FALL * seen.falls

    def _scores(self) -> list[str]:
        """The columns that are worth suggesting: by their names if possible, and never a count."""
        columns = [column for column in self._repeated() if not self._numeric[column].is_a_count]
        if named := [column for column in columns if names.could_be_a_score(short_name(column))]:
            return named
        others = [role for role in names.ROLES if role not in ("reward", "gold")]
        return [
            column
            for column in columns
            if names.is_mean(short_name(column))
            and not names.has_role(column, *others)
            and not names.is_bookkeeping(short_name(column))
            and len(self._numeric[column].values) > 1
        ]

    def _no_reward(self) -> Unsettled:
        choices = [self._options.but(proxy=column) for column in self._scores()]
        if choices:
            problem = f"No column of {self._path} is named as a training reward."
        else:
            problem = f"{self._path} does not look like a training log: no column holds a reward.{self._listing()}"
        return Unsettled(problem, choices, lead="If one of these holds it, add that line:", may_pass=self._is_early)

    @property
    def _is_early(self) -> bool:
        """Whether there are so few rows that a missing column may be still to come."""
        return self.rows < (_FEW_PRINTED_ROWS if self._table.is_printed else _FEW_ROWS)

    def _listing(self) -> str:
        """Free text has no columns, only words that happen to stand before a number."""
        if self._table.is_printed or not self._is_a_step_column:
            return ""
        more = ", ..." if len(self._is_a_step_column) > _MOST_LISTED else ""
        return f" Its columns are: {', '.join(list(self._is_a_step_column)[:_MOST_LISTED])}{more}."
