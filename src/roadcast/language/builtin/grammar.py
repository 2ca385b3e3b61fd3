"""From phrases to who does what, in one pass that keeps track of the clause it is in."""

from dataclasses import dataclass, field

from roadcast.language.builtin.phrases import SUBORDINATE, Action, Cursor, Party, Phrase
from roadcast.language.builtin.referents import VEHICLES, Referents
from roadcast.language.builtin.words import FULL_STOP, Word

_ADJECTIVES = ("colour", "state", "pace")
_TRAITS = (*_ADJECTIVES, "count", "most", "article", "number", "force", "unknown", "ornament")
_ADVERBS = ("force", "pace", "filler", "not", "unknown", "side", "ornament")
_LOCATING = ("ahead", "behind", "beside")
_TRAILING = ("side", "speed", "distance", "relation", "pace", "particle", "seconds")
_SIDEWAYS = ("switch", "go", "veer", "merge", "pull", "turn", "weave")
_ATTRIBUTIVE = ("lead", "leading", "preceding", "following", "trailing", "adjacent")
_LIGHT_VERBS = ("go", "come", "cruise", "continue", "brake", "slam", "rush", "see", "avoid", "stop", "pull", "veer")
_NOUN_VERBS = (
    "turn", "u_turn", "stop", "brake", "slam", "switch", "collide", "cut", "overtake", "merge", "veer", "accelerate",
    "reverse", "avoid", "exit",
)  # fmt: skip


@dataclass
class _Clause:
    link: str
    subjects: list[Party] = field(default_factory=list)
    action: Action | None = None
    head: Phrase | None = None
    """What the next qualifier belongs to."""
    pending: list[Word] = field(default_factory=list)
    """Qualifiers of a noun or verb that is still to come."""
    candidate: tuple[str | None, Party] | None = None
    """An object that may be the subject of the next verb, as in "we see a bus turning"."""
    fronted: list[Party] = field(default_factory=list)
    """The car in "the car we follow"."""
    conjoined: bool = False
    mark: int = 0
    """How many words its subject had before this clause."""


class Parse:
    def __init__(self, words: list[Word]) -> None:
        self.words, self.known, self.cursor = words, Referents(words), Cursor(words)
        self.ego, self.parties = self.known.ego, self.known.parties
        self.actions: list[Action] = []
        self._main: list[Party] = []  # the subject that a clause without one takes over
        self._last_head: Phrase | None = None
        self._sentence, self._clause = 0, _Clause("stop")
        for self.cursor.at, word in enumerate(words):
            getattr(self, f"_on_{word.tag}", self._on_qualifier)(word)
        self._close()

    def actions_of(self, party: Party) -> list[Action]:
        return [action for action in self.actions if party in action.subjects]

    def _open(self, link: str) -> None:
        clause = self._clause
        trails = link == "stop" and bool(self.actions) and self.actions[-1].sentence == self._sentence
        opening = clause.pending if clause.action is None and not clause.subjects and not trails else []
        clause.pending = [] if opening else clause.pending
        self._close()
        dropped = ("not", "speed") if link == "stop" else ("not",)
        self._clause = _Clause(link, pending=[word for word in opening if word.tag not in dropped])

    def _is_fragment(self) -> bool:
        clause = self._clause
        return bool(clause.pending and not clause.subjects and clause.action is None and self._last_head)

    def _attach_fragment(self) -> None:
        """Words with no verb or subject go on from the clause before: ", 15 m behind," or "then back to the right"."""
        clause, pending = self._clause, Phrase(self._clause.pending)
        moves = pending.find("particle", "back") or (clause.link == "then" and pending.find("side"))
        if moves and self.actions and self.actions[-1].verb.value in _SIDEWAYS:
            clause.action, clause.pending = self._echo(self.actions[-1].subjects, pending.words), []
        elif self._last_head is not None and clause.link != "then":
            self._last_head.words += [word for word in pending.words if word.tag in _TRAILING]
            clause.pending = [word for word in pending.words if word.tag not in _TRAILING]

    def _close(self) -> None:
        if self._is_fragment():
            self._attach_fragment()
        clause, pending = self._clause, Phrase(self._clause.pending)
        if clause.action is None and clause.subjects:
            self._supply_verb(clause, pending)
        if self.actions:
            (clause.action or self.actions[-1]).words += [
                word for word in pending.words if word.tag != "not" or clause.action
            ]
        self._last_head = clause.action or next(iter(clause.subjects), self._last_head)

    def _supply_verb(self, clause: _Clause, pending: Phrase) -> None:
        """For a clause that has a subject but leaves out its verb."""
        subject, last = clause.subjects[0], self.actions[-1] if self.actions else None
        said = Phrase(subject.words[clause.mark :])
        bare = all(word.tag in ("setting", "filler", "article") for word in said.words)
        likewise = not said.find("speed") and any(
            word.text in ("do", "does", "too") for word in pending.words + said.words
        )
        listed = clause.link in ("and", "then") and subject is not self.ego
        if last and (likewise or pending.find("not")):  # "but we don't", "so do we"
            clause.action = self._echo(
                clause.subjects, [word for word in last.words if word.tag in ("side", "particle")]
            )
            clause.action.verb.value = last.verb.value if pending.find("not") else "echo"
        elif last and last.objects and clause.link == "then" and bare and not last.object("by"):
            self._main = last.subjects  # "a car, and then a bus"
            self._echo(last.subjects, []).objects = [(None, subject)]
        elif (
            last
            and listed
            and last.object(None) is self.ego
            and (said.find("side") or bare)
            and subject not in last.subjects
        ):
            del subject.words[clause.mark :]  # "a car passes us on the left and a van on the right"
            self._echo(clause.subjects, said.words).objects = [(None, self.ego)]
        elif last and listed and last.find_side("from") and said.find_side("from") and self.ego not in last.subjects:
            del subject.words[clause.mark :]  # "a man crosses from the right, then a woman from the left"
            self._echo(clause.subjects, said.words + [word for word in last.words if word.tag == "particle"])
        elif clause.link in SUBORDINATE:  # "when we are 15 m away"
            del subject.words[clause.mark :]
            if subject.relations and subject.relations[-1][2]:
                said.words.append(Word("distance", subject.relations.pop()[2], ""))
            self._add(Action(said.words, subjects=clause.subjects, link=clause.link))

    def _echo(self, subjects: list[Party], words: list[Word]) -> Action:
        """The last verb again, for a clause that leaves it out."""
        verb = self.actions[-1].verb
        return self._add(Action(words, Word("verb", verb.value, verb.text), subjects, link=self._clause.link))

    def _add(self, action: Action) -> Action:
        action.sentence = self._sentence
        self.actions.append(action)
        return action

    def _on_link(self, word: Word) -> None:
        clause, before, coming = self._clause, self.cursor.before(), self.cursor.after(*_TRAITS)
        word.used = True
        if self._is_fragment():
            self._attach_fragment()
        listed = word.text == "and" or (word.text == "and then" and clause.action is None)
        joins = listed and coming.tag == "party" and coming.value not in ("ego", "pronoun")
        opens = not clause.subjects and word.value in ("and", "or")
        second_subject = clause.subjects and joins and before.tag in ("party", "label")
        if clause.action is None and (opens or second_subject):
            clause.pending = [item for item in clause.pending if item.tag != "speed" or clause.subjects]
            clause.conjoined = bool(clause.subjects)  # two subjects, or an opening such as "at night,"
            return
        if before.value == "that" and word.value == "then":
            return  # as in "which then brakes"
        rest = (
            item.tag for item in self.words[self.cursor.at + 1 : self.cursor.at + 14] if item.tag in ("verb", "link")
        )
        second_object = (
            joins and clause.candidate and clause.candidate[1] is not self.ego and next(rest, None) != "verb"
        )
        second_adjective = word.text == "," and before.tag in _ADJECTIVES and self.cursor.after().tag in _ADJECTIVES
        if second_object or second_adjective:
            return
        weak = word.value in ("and", "that") and clause.action is None and clause.link not in ("stop", *SUBORDINATE)
        self._open(clause.link if weak else word.value)
        if word.value == "stop":
            self._sentence += 1
            self._last_head = self._last_head if word.text == ":" else None
            self._main = [] if self.known.labelled else self._main
        named_ego = self.cursor.before("link").text.endswith("ego")
        if word.value == "that" and (latest := self.ego if named_ego else self.known.latest):
            self._clause.subjects, self._clause.head, self._clause.mark = [latest], latest, len(latest.words)

    def _on_qualifier(self, word: Word) -> None:
        clause, cursor = self._clause, self.cursor
        before_verb = cursor.after("force", "pace", "to", "filler", "be", "particle").tag == "verb"
        directs = (
            word.tag == "side" and word.value[0] == "bare" and cursor.after().text.startswith(("turn", "lane", "u "))
        )
        adverb = before_verb and (directs or word.tag in ("force", "pace", "not"))
        if word.tag == "not" and not adverb and (clause.action is not None or word.text in ("no", "without")):
            return  # it denies something other than an action
        early = clause.action is None and word.tag in ("delay", "force", "not", "seconds")
        early &= not (word.tag == "seconds" and cursor.before().tag == "state")
        if clause.head is None or adverb or early or self._is_attribute(word):
            clause.pending.append(word)
            return
        clause.head.words.append(word)
        if clause.action and clause.head is not clause.action and not self._is_of_object(word, clause.action):
            clause.action.words.append(word)  # either may be meant; whichever takes it first has it

    def _is_of_object(self, word: Word, action: Action) -> bool:
        """As in "at 90 km/h we pass a truck doing 60", or "a near miss with a bike from the left"."""
        if word.tag == "speed":
            return self.cursor.before().text == "doing" or any(
                item.find("speed") for item in (action, *action.subjects)
            )
        senses = {"avoid": ("from",), "yield": ("from",), "see": ("from", "on")}.get(action.verb.value, ())
        return word.tag == "side" and word.value[0] in senses

    def _is_attribute(self, word: Word) -> bool:
        """Whether it describes the noun that is coming."""
        if self.cursor.after().tag == "article" or (word.tag in ("force", "pace") and word.text.endswith("ly")):
            return word.tag in ("unknown", "most") and self.cursor.after(*_TRAITS).tag == "party"
        onward = (item for item in self.words[self.cursor.at :] if not _is_trait(item))
        return _is_trait(word) and next(onward, word).tag in ("party", "label")

    def _on_label(self, word: Word) -> None:
        word.used = True
        clause, known, latest = self._clause, self.known.by_label(word.value), self.known.latest
        just_named = (
            self.cursor.before("unknown", "number").tag == "party" and clause.head is latest and clause.action is None
        )
        if not just_named or latest is None or latest.label is not None or latest is self.ego:
            self._mention(known or self.known.add(Party(label=word.value)))
        elif known is None:
            latest.label = word.value
        else:  # as in "a sedan (V1)"
            self.parties.remove(latest)
            known.words += latest.words
            clause.subjects = self._main = [known]
            clause.head, self.known.latest = known, None

    def _on_party(self, word: Word) -> None:
        word.used = not word.guessed
        opens = word.text in ("we", "i", "he", "she", "they") or (
            word.text == "it"
            and self._clause.link in SUBORDINATE
            and self.cursor.after("filler", "to", "force").tag == "verb"
        )
        if opens and (self._clause.action or any(party.find("be") for party in self._clause.subjects)):
            self._open("and")  # a new clause without a comma
        clause, latest, earlier = self._clause, self.known.latest, self.cursor.before("unknown")
        is_noun = word.value not in ("ego", "pronoun")
        after_noun = earlier.tag in ("party", "label") and earlier.value not in ("ego", "pronoun")
        if is_noun and after_noun and latest and clause.head is latest:
            latest.kind = word.value if latest.kind == "car" and word.value in VEHICLES else latest.kind
            return  # one name in several words, such as "taxi driver"
        traits = Phrase(
            [
                item
                for item in clause.pending
                if _is_trait(item) and (item.tag == "most" or not item.text.endswith("ly"))
            ]
        )
        acts = self.cursor.after("unknown", "party", "number").tag in ("label", "be", "verb")
        if is_noun and self.known.labelled and not (acts and traits.find("article", "a")):
            return  # a crash report's "both vehicles" is nobody new
        if word.value == "pronoun" and not clause.action and self.cursor.after("be", "filler", "not").tag == "setting":
            return  # as in "it is raining"
        acting = clause.action.subjects if clause.action else []
        if is_noun:
            party = self.known.by_noun(word, traits, self.cursor, acting)
        elif word.value == "ego":
            party = self.ego
            self.known.ego_is_we = word.text in ("we", "us", "i", "me", "you") or (
                self.known.ego_is_we and bool(acting)
            )
        else:
            last = self._main or (self.actions[-1].subjects if self.actions else [])
            party = self.known.by_pronoun(word.text, last[0] if last and clause.action is None else None, acting)
        clause.pending = [item for item in clause.pending if item not in traits.words]
        party.words += traits.words
        self._mention(party)

    def _relation_to(self, party: Party) -> tuple[str | None, Word]:
        """The relation that leads up to a party's name, and the word before that name."""
        at, is_ego = self.cursor.at, party is self.ego
        skipped = ("filler",) if is_ego else ("filler", *_TRAITS)
        earlier = (word for word in self.words[max(0, at - 8) : at][::-1] if word not in party.words)
        before = next((word for word in earlier if word.tag not in skipped), FULL_STOP)
        relation = before.value if before.tag == "relation" or before.value == "into" else None
        adverb = relation == "ahead" and not before.text.endswith(" of") and not is_ego  # "up ahead a car brakes"
        if adverb or self.words[at].text in ("we", "i"):
            return None, before
        return "to" if before.tag == "to" else relation, before

    def _place_by(self, party: Party, relation: str, word: Word) -> None:
        """The party that the clause is speaking of is ahead of, behind or beside this one."""
        word.used, clause = True, self._clause
        doer = next(iter(clause.action.subjects), None) if clause.action else None
        owner = clause.head if isinstance(clause.head, Party) else doer
        if owner is not None and owner is not party:
            metres = owner.unused().take("distance") or (clause.action or owner).unused().take("distance")
            owner.relations.append((relation, party, metres))
            for phrase in (owner, clause.action or owner):
                phrase.words = [item for item in phrase.words if item is not word]

    def _mention(self, party: Party) -> None:
        clause, is_ego = self._clause, party is self.ego
        relation, before = self._relation_to(party)
        if relation and relation in (*_LOCATING, "from_behind") and not is_ego:
            self._place_by(party, relation, before)
        if clause.action is not None:
            clause.action.objects.append((relation, party))
            seen = is_ego and relation in _LOCATING and clause.action.verb.value == "see" and clause.candidate
            clause.candidate, clause.head = seen or (relation, party), clause.head if is_ego else party
        elif relation is None or (not clause.subjects and relation not in ("with", "for", *_LOCATING)):
            clause.fronted = [] if clause.conjoined else clause.subjects
            clause.subjects = [*clause.subjects, party] if clause.conjoined else [party]
            aside = is_ego and clause.link in SUBORDINATE and self._last_head is not None
            self._main = self._main if clause.fronted or aside else clause.subjects
            if is_ego and self.cursor.after().text in ("all", "both"):
                clause.subjects = [other for other in self.parties if other.kind in ("ego", *VEHICLES)]
            clause.head, clause.mark, clause.conjoined = party, len(party.words), False
        elif not is_ego:
            clause.candidate, clause.head = (relation, party), clause.head if clause.subjects else party
        self.known.latest = self.known.latest if is_ego else party

    def _on_verb(self, word: Word) -> None:
        clause, before = self._clause, self.cursor.before(*_ADVERBS)
        earlier = clause.action
        noun = (before.tag == "article" and (word.form != "s" or self.cursor.before().tag != "unknown")) or (
            earlier is not None and word.text in ("collision", "standstill", "lane change", "u turn")
        )
        if noun and word.form in ("ing", "ed") and self.cursor.after().tag == "party":
            at = self.cursor.at  # "a crossing pedestrian" is read as "a pedestrian crossing"
            self.words[at : at + 2] = [self.words[at + 1], word]
            return self._on_party(self.words[at])
        if (noun and self._as_noun(word, before)) or (self.cursor.before().text == "of" and word.form == "base"):
            return None
        if self.known.labelled and earlier is None and not clause.subjects and not self._main:
            return None
        subjects, link = self._subjects_of(word, before)
        if subjects == [self.ego] and earlier is None and not clause.subjects and self.actions:
            self._main = subjects
        if (noun or word.form == "ing") and link == "so" and earlier is None and not clause.subjects:
            subjects = [self.ego]  # as in "forcing an emergency stop"
        action = Action(
            clause.pending, word, subjects, [(None, party) for party in clause.fronted if earlier is None], link
        )
        action.passive = word.form != "ing" and (before.tag == "be" or before.text in ("get", "gets", "got", "getting"))
        action.passive |= word.value == "stop" and self.cursor.before().text in ("has", "have", "had")
        if earlier is not None and action.passive and before.tag == "verb":
            earlier.verb.used, action.link, action.words = True, earlier.link, earlier.words + action.words
            self.actions.remove(earlier)
        if earlier is None and not clause.subjects and self._has_unknown_subject():
            action.subjects = self._main = []
        action.guessed = word.guessed
        action.implicit = bool(action.subjects) and not (clause.subjects or self.actions or self._main)
        clause.action = clause.head = self._add(action)
        clause.candidate, clause.pending = None, []
        return None

    def _as_noun(self, word: Word, article: Word) -> bool:
        """The noun in "make a turn" or "come to a stop" is the real verb. False if it stands as a verb of its own."""
        clause, action = self._clause, self._clause.action
        if word.value not in _NOUN_VERBS:
            return True
        again = article.text in ("the", "its") and any(item.verb.value == word.value for item in self.actions)
        if action is None or (action.verb.value not in _LIGHT_VERBS and word.value != "avoid"):
            word.used = again
            return again
        action.verb.used, action.words, clause.pending = True, action.words + clause.pending, []
        if again:  # "completes the turn" is the turn already named
            word.used, action.subjects = True, []
        elif "avoid" in (action.verb.value, word.value):
            word.used = True
        else:
            action.words += [Word("force", "hard", "", used=True)] * (action.verb.value == "slam")
            action.verb, action.guessed = word, False
        return True

    def _has_unknown_subject(self) -> bool:
        links = (index for index in range(self.cursor.at - 1, -1, -1) if self.words[index].tag == "link")
        tags = [word.tag for word in self.words[next(links, -1) + 1 : self.cursor.at]]
        return (
            "unknown" in tags and tags[0] in ("article", "count") and tags[-1] in ("unknown", "filler", "be", "force")
        )

    def _subjects_of(self, verb: Word, before: Word) -> tuple[list[Party], str]:
        """A verb's subjects, and how it hangs on what came before."""
        clause, action = self._clause, self._clause.action
        if clause.candidate is not None:
            relation, party = clause.candidate
            lets = action is not None and action.verb.value in ("yield", "see")
            purpose = before.tag == "to" and relation != "for" and not lets
            finite = action is None and clause.subjects and verb.form not in ("ing", "ed")
            purpose |= before.value == "by" or any(word.text == "without" for word in clause.pending)
            if not (purpose or finite or (party is self.ego and (relation is not None or not lets))):
                return [party], "nested" if action else clause.link
        if action is not None and clause.fronted:
            clause.subjects, clause.fronted = clause.fronted, []
            return clause.subjects, "and"
        if action is not None:
            return action.subjects, "purpose" if before.tag == "to" else "while" if verb.form == "ing" else "and"
        return clause.subjects or self._inherited(verb, before), clause.link

    def _inherited(self, verb: Word, before: Word) -> list[Party]:
        """The subject of a clause that names none, by which earlier one its verb agrees with."""
        main, last = self._main or [self.ego], self.actions[-1] if self.actions else None
        if last is None or not last.subjects or self._clause.link == "stop":
            return [self.ego] if verb.form == "base" and not self.known.labelled else main  # an order
        modal = any(
            word.tag in ("not", "to") or word.text in ("must", "will", "can", "does") for word in self._clause.pending
        )
        if last.subjects == main:  # "a car cuts in, brake hard" ends with an order
            orders = verb.form == "base" and last.verb.form == "s" and before.text == "," and not modal
            orders |= verb.form == "base" and last.link in SUBORDINATE and self.actions[0].implicit and not modal
            return [self.ego] if orders else main
        we = [self.ego] if self.known.ego_is_we else None
        if verb.form == "base" and we in (main, last.subjects):
            return [self.ego]
        goes_on = last.link in ("that", "so") or (last.link == "nested" and verb.form != "base")
        return last.subjects if (verb.form == "s" and main == we) or (verb.form == last.verb.form and goes_on) else main


def _is_trait(word: Word) -> bool:
    return word.tag in _TRAITS or _names_a_party(word)


def _names_a_party(word: Word) -> bool:
    return word.text in _ATTRIBUTIVE or (
        word.text in ("oncoming", "opposing", "approaching", "wrong way", "crossing", "cross", "lateral")
        and word.tag != "verb"
    )
