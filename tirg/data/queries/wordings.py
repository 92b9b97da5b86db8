"""The ways to word a query on a table. All of them are model-written.

`{new}` is what is wanted and `{old}` what is not. `{word}` is any word that the table does not know.
"""

from typing import NamedTuple


def _listed(text: str) -> tuple[str, ...]:
    return tuple(wording.strip() for line in text.strip().splitlines() for wording in line.split("|"))


class Wordings(NamedTuple):
    change: tuple[str, ...]
    """Clauses that ask for one value."""
    refusal: tuple[str, ...]
    """Clauses that refuse one."""
    two_changes: tuple[str, ...]
    """Ways to join the clauses `{first}` and `{second}`."""
    sentence: tuple[str, ...]
    """Ways to put a `{request}` among words that ask for nothing that the table knows."""
    text_alone: tuple[str, ...]
    """Ways to ask for `{values}` with no image."""

    def with_own(self, change: tuple[str, ...]) -> Wordings:
        """A shop's own wordings, repeated so that they make at least a quarter of the changes."""
        repeats = -(-len(self.change) // (3 * len(change))) if change else 0
        return self._replace(change=self.change + change * repeats)


ONE_CHANGE = _listed(
    """
    replace {old} with {new} | change {old} to {new} | swap {old} for {new} | {new} | in {new} | for {new}
    as a {new} | {new} instead | {new} instead of {old} | instead of {old}, {new} | {new} rather than {old}
    {new}, not {old} | not {old} but {new} | make it {new} | the same but {new} | like this but in {new}
    a {new} one | I want it in {new} | do you have this in {new} | show me {new} please
    """
)
"""The plainest ways to ask for one change, and all that `data.queries=one-change` uses."""


TRAINING = Wordings(
    change=ONE_CHANGE
    + _listed(
        """
        {new} | {new} | in {new} | for {new} | a {new} | as {new} | more {new} | is {new} | with {new}
        has {new} | but {new} | an {new} version | can I get these in {new} | I would prefer {new}
        only {new} | looking for something {new} | does it come in {new} | I need {new} | why not {new}
        how about {new} | replace the {old} with a {new} | {old} to {new} | switch from {old} to {new}
        turn {old} into {new} | not {old}, {new} | no {old}, {new} | more {new} than {old}
        more {new}, less {old} | less {old}, {new} | {new} in place of {old} | it is {old} and I want {new}
        {new} and no {old} | I don't want {old}, {new} | {word} {old} {word} {new} | {word} {old} for {new}
        {new} {word} {old} | {new} over {old} | I prefer {new} to {old} | {new} as opposed to {old}
        {new} versus {old} | {new} in lieu of {old} | trade {old} for {new} | drop the {old}, go {new}
        this is {old}, I'd like {new} | without {old}, with {new} | anything {new} except {old}
        {old} {word}, {new}
        """
    ),
    refusal=_listed(
        """
        not {old} | not {old} | not {old} | no {old} | no {old} | not in {old} | not for {old} | not a {old}
        without {old} | without the {old} | anything but {old} | any {word} but {old} | anything except {old}
        {word} but {old} | everything but {old} | other than {old} | non {old} | less {old} | is not {old}
        isn't {old} | I don't want {old} | too {old} | I don't like the {old} | I do not want it in {old}
        I don't {word} {old} | nothing {old} | never {old} | nothing in {old} | avoid {old} | remove the {old}
        no more {old} | not so {old} | not as {old} | I hate {old} | besides {old} | exclude {old}
        get rid of the {old} | doesn't have {old} | not {word} {old} | except for {old} | apart from {old}
        instead of {old} | drop the {old} | lose the {old} | skip {old} | shouldn't be {old}
        can't {word} {old} | {old} is not for me | I dislike {old} | different from {old}
        not a {word} of {old} | tired of {old} | ditch the {old} | minus the {old} | excluding {old}
        """
    ),
    two_changes=_listed(
        """
        {first} {second} | {first}, {second} | {first} and {second} | {first} and {second}
        {first} but {second} | {first}, and also {second}
        """
    ),
    sentence=_listed(
        """
        is a {word} {word} of {request} | {word} of {request} | {word} be {request} | it should be {request}
        is {request} | it is {request} | {request} please | the {word} is {request} | is {word} {request}
        {request} {word} | {word} {request} | is {request} in color | is {request} colored | {request} colour
        {request} with {word} {word} | {request} and has {word} {word} | {request} with a {word} on the {word}
        is {word} and {request} | has {word} {word} and is {request} | {request} and more {word}
        {request} and less {word} | is less {word} and {request} | {request} with no {word} | {request} thanks
        has no {word} and is {request} | no {word} and {request} | no {word}, {request}
        not {word} and {request} | {request} and is not {word} | {request} without {word}
        without {word} and {request} | that are {request} | more {word} and {request}
        something similar, {request} | {request} if you have any | just {request}
        {request} with {other} {word} | {request} with a {other} {word} | {request} and has {other} {word}
        {request} with {word} {other} {word} | has a {request} {word} | has a {request} color
        {request} with {other} | {request} with a {part} | {request} and has a {part}
        {request} with a {other} {part} | has a {part} and is {request} | {request} with no {part}
        {request} with {part} {word} | the {kept} is {request} | this {kept} {request} | {request} {kept}
        is a {request} {kept} | the {kept} is {request} with {word} {word} | the same {kept} but {request}
        {request}, still {kept}
        """
    ),
    text_alone=_listed(
        """
        {values} | {values} | {values} | a {values} | some {values} | show me {values} | I want {values}
        looking for {values} | do you have any {values} | find {values} please | I need a {values}
        """
    ),
)
"""In a sentence, `{other}` is the colour or the like of a detail, `{part}` an accessory that is worn with the
product, and `{kept}` one of the source's values that stays."""

FILLER = _listed(
    """
    i | it | this | that | the | a | is | be | would | you | have | do | me | one | some | any | like | want
    in | for | so | please | make | show | need | get | of | mine | should | as | can | go | has | now | all
    """
)
"""Words that may be put anywhere."""

PARTS = ("belt", "tie", "top", "skirt", "cap", "scarf", "necklace", "ring", "hat", "heel")

TEST = Wordings(
    change=_listed(
        """
        got any in {new} | {new} is what I need | similar but {new} this time | enough {old}, give me {new}
        convert it from {old} into {new} | is there a {new} model too | let me see {new}
        exchange {old} for {new} | {new} would be nicer | {new} beats {old} for me
        """
    ),
    refusal=_listed(
        """
        certainly not {old} | whatever you stock except {old} | I really don't enjoy {old}
        no {old} ever again | one that isn't {old} | the same idea without any {old} | stay away from {old}
        """
    ),
    two_changes=_listed(
        """
        {first}; oh, {second} | {first}, plus {second} | {first} & {second} as well
        """
    ),
    sentence=_listed(
        """
        ours has to be {request}, with a rounder shape | it's cheaper and {request}
        {request} and not as bulky | has fewer seams and is {request} | is mostly {request} with no branding
        a smarter cut, {request}
        """
    ),
    text_alone=_listed(
        """
        shopping for {values} | where are your {values} | {values} on sale | any nice {values}
        """
    ),
)
"""Training uses none of these, so a table's figures are for wordings that the model never saw."""
