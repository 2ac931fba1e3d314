from django.db import models
from django.utils.translation import gettext_lazy as _

from accounts.models import Project, User
from tracing.fields import OrderedJSONField
from tracing.models import Issue, Trace


class Case(models.Model):
    """One example, copied out of its trace: it outlives the trace, and ignores its changes."""

    project = models.ForeignKey(Project, models.CASCADE)
    trace = models.ForeignKey(Trace, models.SET_NULL, null=True, related_name="cases")
    trace_external_id = models.TextField()
    issue = models.ForeignKey(Issue, models.SET_NULL, null=True, related_name="cases")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    origin = models.TextField()  # where in the trace it comes from; makes a second click harmless
    title = models.TextField()
    kind = models.TextField()
    layer = models.TextField()
    tool = models.TextField()
    agent = models.TextField()
    prompt_name = models.TextField()
    prompt_version = models.TextField()
    finding = models.TextField()  # as in `tracing.models.Finding.data`; empty for a good run
    request = OrderedJSONField()
    observed_output = OrderedJSONField()  # what the model did answer; never what it should
    recordings = OrderedJSONField()
    spans = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trace", "origin"], name="one_case")]

    def __str__(self) -> str:
        return self.title


class RegressionSet(models.Model):
    project = models.ForeignKey(Project, models.CASCADE)
    name = models.CharField(_("name"), max_length=100)
    cases = models.ManyToManyField(Case, related_name="sets")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_set_name")]

    def __str__(self) -> str:
        return self.name
