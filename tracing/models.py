from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from accounts.models import Project, User
from tracing.analysis import jsontext
from tracing.analysis import trace as analysed
from tracing.analysis.formats import chat
from tracing.analysis.limits import BadInputError
from tracing.analysis.metrics import Labelled
from tracing.analysis.result_shapes import Shape
from tracing.analysis.schema_diff import FieldChange
from tracing.analysis.sentences import gettext_noop
from tracing.clock import DAY, now_ms
from tracing.fields import OrderedJSONField, TermsField, decoded
from tracing.wording import in_words

PENDING = "pending"  # a trace's outcome until it is first analysed
OTHER = "(other)"  # what values past a limit are counted as
SLICE_LABELS = Labelled._fields[:-1]
_MOST_CHARACTERS = 10_000
_PRICE = [MinValueValidator(0), MaxValueValidator(10**6)]


class InboxRow(models.Model):
    """One acknowledged request, waiting to be digested."""

    class Encoding(models.TextChoices):
        SPANS = "spans"
        OTLP_PROTOBUF = "otlp"

    project_id = models.BigIntegerField()  # no foreign key: on SQLite, projects are in another file
    encoding = models.CharField(max_length=10, choices=Encoding)
    span_count = models.IntegerField()
    size = models.IntegerField()  # bytes, before compression
    received_ms = models.BigIntegerField()
    leased_until_ms = models.BigIntegerField(default=0)
    attempts = models.IntegerField(default=0)
    set_aside = models.BooleanField(default=False)
    error = models.TextField(default="")
    body = models.BinaryField()  # last, so that SQLite reads the other columns without it

    class Meta:
        indexes = [
            models.Index(fields=["project_id", "set_aside", "id", "size"], name="inbox_project")
        ]

    def __str__(self) -> str:
        return f"inbox row {self.pk}"


class Heartbeat(models.Model):
    name = models.TextField(primary_key=True)  # a worker's host and process
    queue = models.TextField()
    started_ms = models.BigIntegerField()
    at_ms = models.BigIntegerField()

    def __str__(self) -> str:
        return self.name


class Trace(models.Model):
    """The narrow row that lists read. Its spans are in chunks."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    external_id = models.TextField()
    revision = models.IntegerField()
    received_ms = models.BigIntegerField()
    started_ms = models.BigIntegerField()
    clock_suspect = models.BooleanField()  # its own time was not believable
    duration_ms = models.BigIntegerField(null=True)
    span_count = models.IntegerField()
    has_root = models.BooleanField()
    is_live = models.BooleanField()  # False once imported or reanalysed: then it is no news
    analysed_ms = models.BigIntegerField(null=True)
    analysed_spans = models.IntegerField()
    due_ms = models.BigIntegerField(null=True)  # when spans that are not analysed yet will be
    ends_ms = models.BigIntegerField(null=True)  # when we stop waiting for its root
    outcome = models.TextField()
    # Of the root cause, or else of the first recovered failure.
    layer = models.TextField()
    kind = models.TextField()
    tool = models.TextField()
    title = models.TextField()
    agent = models.TextField()
    environment = models.TextField()
    release = models.TextField()
    model = models.TextField()
    prompt_name = models.TextField()
    prompt_version = models.TextField()
    session_id = models.TextField()
    user_id = models.TextField()
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    cached_tokens = models.BigIntegerField()
    spend = models.TextField()  # the JSON of a list of `tracing.analysis.pricing.Spend`
    slice_id = models.IntegerField()
    facts = models.TextField()  # what it adds to each facet's counters, as in " 12:3,1 45:"
    unrest = models.TextField()  # see `tracing.analysis.signs`
    signs = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "external_id"], name="trace_sender_id")
        ]
        indexes = [
            models.Index(fields=["project", "started_ms", "id"], name="trace_newest"),
            models.Index(fields=["project", "outcome", "started_ms", "id"], name="trace_outcome"),
            models.Index(fields=["project", "session_id", "started_ms"], name="trace_session"),
            models.Index(fields=["project", "user_id", "started_ms"], name="trace_user"),
            models.Index(
                fields=["project", "started_ms"], condition=Q(unrest__gt=""), name="trace_unrest"
            ),
            models.Index(fields=["due_ms"], condition=Q(due_ms__isnull=False), name="trace_due"),
            models.Index(fields=["ends_ms"], condition=Q(ends_ms__isnull=False), name="trace_ends"),
        ]

    def __str__(self) -> str:
        return self.external_id


class Preamble(models.Model):
    """See `tracing.storage.preambles`."""

    id = models.BigIntegerField(primary_key=True)  # a digest of the project and the text
    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    body = models.BinaryField()

    def __str__(self) -> str:
        return f"preamble {self.pk}"


class Chunk(models.Model):
    """Some of a trace's spans, compressed together."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="chunks")
    span_ids = models.TextField()  # separated by spaces; finds duplicates without the body
    preamble = models.ForeignKey(Preamble, models.DO_NOTHING, null=True)
    body = models.BinaryField()

    def __str__(self) -> str:
        return f"chunk {self.pk}"


class ExpiredTrace(models.Model):
    """Counters outlive retention, so the spans that it removed must be known if they come again."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    digest = models.TextField()  # of the sender's id, which may itself be personal
    span_ids = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["project", "digest"], name="expired_sender_id")]

    def __str__(self) -> str:
        return self.digest


class SearchTerms(models.Model):
    """See `tracing.storage.search`."""

    trace = models.OneToOneField(Trace, models.CASCADE, primary_key=True)
    terms = TermsField()

    def __str__(self) -> str:
        return f"terms of trace {self.pk}"


class Issue(models.Model):
    class Status(models.TextChoices):
        OPEN = "open", _("Open")
        MUTED = "muted", _("Muted")
        RESOLVED = "resolved", _("Resolved")
        MERGED = "merged", _("Merged")

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    kind = models.TextField()
    layer = models.TextField()
    agent = models.TextField()
    tool = models.TextField()
    title = models.TextField()  # an untranslated template
    title_values = OrderedJSONField()
    status = models.TextField(choices=Status, default=Status.OPEN)
    assignee = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    fixed_in = models.TextField(default="")  # if resolved, the JSON of `tracing.fixed_in.FixedIn`
    muted_until_ms = models.BigIntegerField(null=True)
    muted_peak = models.BigIntegerField(null=True)  # if muted until it escalates, its worst hour
    regressed_ms = models.BigIntegerField(null=True)
    escalated_ms = models.BigIntegerField(null=True)
    merged_into = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    count = models.BigIntegerField(default=0)  # findings
    traces = models.BigIntegerField(default=0)
    first_seen_ms = models.BigIntegerField()
    last_seen_ms = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["project", "count", "id"], name="issue_largest")]

    def __str__(self) -> str:
        return in_words(self.title, self.title_values)

    @property
    def badges(self) -> list[str]:
        worn_for = {
            "new": (self.first_seen_ms, DAY),
            "regressed": (self.regressed_ms, 7 * DAY),
            "escalating": (self.escalated_ms, DAY),
        }
        recent = [name for name, (ms, length) in worn_for.items() if ms and now_ms() - ms < length]
        return recent if self.status == self.Status.OPEN else []


class HistoryLine(models.Model):
    """Something that happened, or a comment."""

    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    at_ms = models.BigIntegerField()
    type = models.TextField()
    values = OrderedJSONField()
    text = models.TextField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.type

    @classmethod
    def record(cls, event: str, author: User | None, values: dict[str, Any], **fields: Any) -> None:
        cls(type=event, author=author, at_ms=now_ms(), values=values, **fields).save()

    @classmethod
    def comment(cls, text: str, author: User | None, **about: Any) -> None:
        text = jsontext.storable(text.replace("\r\n", "\n").strip())
        if not 0 < len(text) <= _MOST_CHARACTERS:
            raise BadInputError(gettext_noop("A comment has 1 to 10,000 characters."))
        cls.record("comment", author, {}, text=text, **about)


class IssueEvent(HistoryLine):
    issue = models.ForeignKey(Issue, models.CASCADE, related_name="events")


class Fingerprint(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    value = models.TextField()
    issue = models.ForeignKey(Issue, models.CASCADE, related_name="fingerprints")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "value"], name="one_fingerprint")]

    def __str__(self) -> str:
        return self.value


class Finding(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="findings")
    position = models.IntegerField()
    kind = models.TextField()
    is_notice = models.BooleanField()
    started_ms = models.BigIntegerField()  # the trace's
    issue = models.ForeignKey(Issue, models.CASCADE, null=True, db_index=False)
    slice_id = models.IntegerField()  # the trace's
    user = models.BigIntegerField(null=True)  # a digest of the trace's
    # Of the trace's first finding in the same issue.
    turn = models.IntegerField()
    tool_version = models.TextField()
    recovered = models.BooleanField()
    # False once a longer transcript of the same conversation has taken its place.
    counted = models.BooleanField()
    conversation = models.BigIntegerField(null=True)  # a digest of its whole transcript
    data = models.TextField()  # the JSON of `tracing.analysis.findings.Finding`

    class Meta:
        indexes = [
            models.Index(fields=["project", "kind", "started_ms", "trace"], name="finding_kind"),
            models.Index(
                fields=["project", "kind", "started_ms", "trace"],
                condition=Q(is_notice=True),
                name="finding_notice",
            ),
            models.Index(
                fields=["issue", "started_ms", "trace", "counted", "slice_id", "user"],
                condition=Q(issue__isnull=False),
                name="finding_issue",
            ),
            models.Index(
                fields=["issue", "user", "started_ms", "counted", "slice_id"],
                condition=Q(issue__isnull=False),
                name="finding_user",
            ),
            models.Index(
                fields=["conversation"],
                condition=Q(conversation__isnull=False),
                name="finding_conversation",
            ),
        ]

    def __str__(self) -> str:
        return self.kind


class ConversationStart(models.Model):
    """The digest of a conversation that is known to have gone on."""

    pk = models.CompositePrimaryKey("project", "digest")
    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    digest = models.BigIntegerField()

    def __str__(self) -> str:
        return str(self.digest)


class Slice(models.Model):
    """Labels that have run together. See `tracing.analysis.metrics.Labelled`."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    name = models.TextField()  # a digest of the labels
    agent = models.TextField()
    environment = models.TextField()
    model = models.TextField()
    prompt_name = models.TextField()
    prompt_version = models.TextField()
    release = models.TextField()
    temperature = models.TextField()
    first_ms = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_slice")]

    def __str__(self) -> str:
        return self.name


class Facet(models.Model):
    """A metric, with a value for each of its keys. See `tracing.analysis.metrics`."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    metric = models.TextField()
    name = models.TextField()  # the JSON of the metric and those values
    first_ms = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_facet")]
        indexes = [models.Index(fields=["project", "metric"], name="facet_metric")]

    def __str__(self) -> str:
        return self.name


class Count(models.Model):
    """A facet's traces in one slice and one UTC hour or day, and the sums of its amounts."""

    pk = models.CompositePrimaryKey("facet", "period_ms", "start_ms", "slice_id")
    facet = models.ForeignKey(Facet, models.CASCADE, db_index=False, db_constraint=False)
    period_ms = models.IntegerField()
    start_ms = models.BigIntegerField()
    slice_id = models.IntegerField()
    traces = models.BigIntegerField()
    n0 = models.BigIntegerField()
    n1 = models.BigIntegerField()
    n2 = models.BigIntegerField()
    n3 = models.BigIntegerField()
    n4 = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.traces} traces"


class IssueCount(models.Model):
    """An issue's findings and traces in one UTC hour or day."""

    pk = models.CompositePrimaryKey(
        "issue", "period_ms", "start_ms", "slice_id", "turn", "tool_version"
    )
    issue = models.ForeignKey(Issue, models.CASCADE, db_index=False, related_name="counts")
    period_ms = models.IntegerField()
    start_ms = models.BigIntegerField()
    slice_id = models.IntegerField()
    turn = models.IntegerField()
    tool_version = models.TextField()
    findings = models.BigIntegerField()
    traces = models.BigIntegerField()
    recovered = models.BigIntegerField()  # traces that got past all of its findings

    def __str__(self) -> str:
        return f"{self.traces} traces"


class Pulse(models.Model):
    """What live traces added to a facet, or else to an issue, in the minute of their analysis.

    Alerts read this, and not the counters, which imports and reanalysis move too.
    """

    pk = models.CompositePrimaryKey("project", "minute_ms", "facet_id", "issue_id", "slice_id")
    project = models.ForeignKey(Project, models.CASCADE, db_index=False, db_constraint=False)
    minute_ms = models.BigIntegerField()
    facet_id = models.BigIntegerField()
    issue_id = models.BigIntegerField()
    slice_id = models.IntegerField()
    traces = models.BigIntegerField()
    n0 = models.BigIntegerField()
    n1 = models.BigIntegerField()
    n2 = models.BigIntegerField()
    n3 = models.BigIntegerField()
    n4 = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.traces} traces"


class Feedback(models.Model):
    """A judgement of a trace, which may not have arrived yet."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    external_id = models.TextField()
    ok = models.BooleanField(null=True)  # null for a comment alone
    outcome = models.TextField(
        default=""
    )  # the name of a business outcome; empty for a user's view
    comment = models.TextField()
    received_ms = models.BigIntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["project", "external_id"], name="feedback_trace"),
            models.Index(fields=["project", "id"], name="feedback_newest"),
        ]

    def __str__(self) -> str:
        return self.comment


class Opinion(models.Model):
    """The word that counts on a trace, of a person or else the judge."""

    trace = models.OneToOneField(Trace, models.CASCADE, primary_key=True)
    by_person = models.BooleanField()
    data = models.TextField()  # the JSON of `tracing.analysis.opinions.Opinion`; empty for "fine"

    def __str__(self) -> str:
        return self.data or "fine"


class Tuning(models.Model):
    """How a project wants its traces diagnosed. See `tracing.tuning`."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    facts = models.TextField(default="{}")  # the JSON of `tracing.analysis.project.ProjectFacts`
    last_rule_id = models.IntegerField(default=0)  # never reused: it is part of a fingerprint

    def __str__(self) -> str:
        return f"tuning of project {self.pk}"


class Correction(models.Model):
    """A person's word on a finding. See `tracing.analysis.project.Correction`."""

    project = models.ForeignKey(Project, models.CASCADE)
    trace = models.ForeignKey(Trace, models.CASCADE, db_index=False, related_name="corrections")
    kind = models.TextField()  # as the rule gave it
    step_id = models.TextField()
    call_key = models.TextField()
    right_kind = models.TextField()
    right_layer = models.TextField()
    author = models.ForeignKey(User, models.SET_NULL, null=True)
    made_ms = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["trace", "kind", "step_id", "call_key"], name="one_correction"
            )
        ]

    def __str__(self) -> str:
        return f"{self.kind} is {self.right_kind or 'not a failure'}"


class SessionWrite(models.Model):
    """A write that a trace made in a session. See `tracing.digest.session_writes`."""

    trace = models.ForeignKey(Trace, models.CASCADE)
    digest = models.BigIntegerField(db_index=True)  # of the project, the session and `write`
    write = models.BigIntegerField()  # `tracing.analysis.evidence.writes.Write.digest`
    operation = models.BigIntegerField(null=True)  # a digest, if the call shows which it was
    identity = models.BigIntegerField()  # equal for one call that was sent in two transcripts
    may_repeat = models.BooleanField()  # False if its own trace shows enough to judge it
    repeated = models.BooleanField()

    def __str__(self) -> str:
        return f"write of trace {self.trace_id}"


class Price(models.Model):
    """A project's own price for a model, in US dollars for a million tokens."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    model = models.CharField(_("model"), max_length=200)
    input = models.FloatField(_("input"), validators=_PRICE)
    output = models.FloatField(_("output"), validators=_PRICE)
    cached = models.FloatField(_("cached input"), null=True, blank=True, validators=_PRICE)
    cache_written = models.FloatField(_("cache write"), null=True, blank=True, validators=_PRICE)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "model"], name="one_price")]

    def __str__(self) -> str:
        return self.model


class SavedView(models.Model):
    """A trace list's filters, under a name that the whole project sees."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    name = models.CharField(_("name"), max_length=60)
    query = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_view_name")]

    def __str__(self) -> str:
        return self.name


class Prompt(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    name = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_prompt")]

    def __str__(self) -> str:
        return self.name

    def pair(self, old: str, new: str) -> tuple["PromptVersion", "PromptVersion"]:
        """By their names. By default, the latest and the one before it."""
        names = list(self.versions.order_by("created_ms", "id").values_list("name", flat=True))
        if not names or not {old, new} <= {*names, ""}:
            raise BadInputError(gettext_noop("This prompt has no such version."))
        new = new or names[-1]
        old = old or names[max(0, names.index(new) - 1)]
        found = {each.name: each for each in self.versions.filter(name__in=[old, new])}
        return found[old], found[new]


class PromptVersion(models.Model):
    class Source(models.TextChoices):
        DECLARED = "declared", _("Named by its traces")
        INFERRED = "inferred", _("Inferred from traces")
        WRITTEN = "written", _("Written here")

    prompt = models.ForeignKey(Prompt, models.CASCADE, db_index=False, related_name="versions")
    name = models.TextField()
    source = models.TextField(choices=Source)
    note = models.TextField(default="")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_ms = models.BigIntegerField()
    first_ms = models.BigIntegerField(null=True)  # of its first trace
    # Of the prompts with no declared version that were found to be this one.
    renderings = models.BigIntegerField(default=0)
    matched_ms = models.BigIntegerField(default=0)
    # Of the trace that showed `text`. Its session and user are noted when retention removes it.
    trace_external_id = models.TextField(default="")
    session_id = models.TextField(default="")
    user_id = models.TextField(default="")
    text = models.TextField()  # unless it was written here, its first rendering
    template = models.TextField(default="")  # the JSON of `tracing.analysis.templates.Template`

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["prompt", "name"], name="one_prompt_version")
        ]

    def __str__(self) -> str:
        return self.name


class Tool(models.Model):
    """Its contract is part of the project's tuning."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    name = models.TextField()
    registered = models.ForeignKey("ToolVersion", models.SET_NULL, null=True, related_name="+")
    shape_since_ms = models.BigIntegerField(default=0)  # when its results last changed shape

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_tool")]

    def __str__(self) -> str:
        return self.name

    def present_shapes(self) -> list[Shape]:
        present = self.shapes.filter(first_ms__gte=self.shape_since_ms)
        return [Shape(*row) for row in present.values_list(*Shape._fields)]


class ToolVersion(models.Model):
    tool = models.ForeignKey(Tool, models.CASCADE, db_index=False, related_name="versions")
    digest = models.TextField()
    created_ms = models.BigIntegerField()
    first_ms = models.BigIntegerField(null=True)  # of the first trace that offered it
    definition = OrderedJSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tool", "digest"], name="one_tool_version")]

    def __str__(self) -> str:
        return self.digest

    def as_tool(self) -> analysed.Tool:
        return chat.read_tool(self.definition) or analysed.Tool("")


class ToolOffer(models.Model):
    """When an agent last offered a version, and among how many tools."""

    pk = models.CompositePrimaryKey("version", "agent")
    version = models.ForeignKey(ToolVersion, models.CASCADE, db_index=False, related_name="offers")
    agent = models.TextField()
    last_ms = models.BigIntegerField()
    among = models.IntegerField()

    def __str__(self) -> str:
        return self.agent


class ResultShape(models.Model):
    """See `tracing.analysis.result_shapes.Shape`."""

    pk = models.CompositePrimaryKey("tool", "digest")
    tool = models.ForeignKey(Tool, models.CASCADE, db_index=False, related_name="shapes")
    digest = models.TextField()
    fields = models.TextField()
    results = models.BigIntegerField()
    first_ms = models.BigIntegerField()
    last_ms = models.BigIntegerField()

    def __str__(self) -> str:
        return self.fields


class ToolChange(models.Model):
    """A change of a tool's schema or results. It is a reminder until someone clears it."""

    tool = models.ForeignKey(Tool, models.CASCADE, related_name="changes")
    what = models.TextField()  # "schema" or "result"
    at_ms = models.BigIntegerField()
    digest = models.TextField()  # of the new schema
    is_breaking = models.BooleanField()
    is_live = models.BooleanField(default=True)  # False if an import or reanalysis showed it
    cleared_ms = models.BigIntegerField(null=True)
    cleared_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    data = models.TextField()

    def __str__(self) -> str:
        return f"change of {self.what}"

    def fields(self) -> list[FieldChange]:
        return decoded(self.data, list[FieldChange])


class DataPolicy(models.Model):
    """How long a project keeps its traces, and what it masks. With no row, neither is on."""

    class Purge(models.IntegerChoices):
        """Of deleted words from the search index. See `tracing.storage.search.purge`."""

        DONE = 0
        WANTED = 1
        UNDER_WAY = 2

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    keep_days = models.IntegerField(
        null=True, blank=True, validators=[MinValueValidator(1), MaxValueValidator(36_500)]
    )
    masked = OrderedJSONField(default=list)  # keys of `tracing.analysis.personal.KINDS`
    patterns = models.TextField(default="")  # one a line
    # Counters outlive retention, so what is stored is what they say less these.
    expired_traces = models.BigIntegerField(default=0)
    expired_spans = models.BigIntegerField(default=0)
    purge = models.IntegerField(choices=Purge, default=Purge.DONE)

    def __str__(self) -> str:
        return f"data policy of project {self.pk}"
