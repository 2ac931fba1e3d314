"""The forms that start jobs, and that set up their endpoints."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from accounts.sealing import seal
from badcases import jobs
from badcases.models import Endpoint
from badcases.playground import MOST_TRIES
from badcases.replay.candidate import Candidate
from badcases.replay.client import checked_key, checked_url
from badcases.replay.minimiser import LEAST_MODEL_CALLS, MODEL_CALLS
from dashboards.forms.fields import JsonText, TextArea
from tracing.analysis.jsontext import Json
from tracing.analysis.limits import BadInputError
from tracing.analysis.set_up import MAX_PROMPT_LENGTH
from tracing.analysis.validation import checked
from tracing.wording import error_in_words

_AS_RECORDED = {"placeholder": _("As recorded")}


class _JobForm(forms.Form):
    endpoint = forms.ModelChoiceField(
        Endpoint.objects.none(), label=_("Endpoint"), empty_label=None
    )

    def __init__(self, usable: QuerySet[Endpoint], *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fields["endpoint"].queryset = usable  # type: ignore[attr-defined]


class MinimiseForm(_JobForm):
    max_calls = forms.IntegerField(
        label=_("Most calls"),
        initial=MODEL_CALLS,
        min_value=LEAST_MODEL_CALLS,
        max_value=jobs.MOST_CALLS,
    )


class TriesForm(_JobForm):
    prompt = TextArea(label=_("System prompt"), rows=9, required=True, max_length=MAX_PROMPT_LENGTH)
    tries = forms.IntegerField(label=_("Attempts"), initial=3, min_value=1, max_value=MOST_TRIES)


class RunForm(_JobForm):
    label = forms.CharField(
        label=pgettext_lazy("of a run", "Label"),
        required=False,
        max_length=200,
        widget=forms.TextInput({"placeholder": _("A commit")}),
    )
    model = forms.CharField(
        label=_("Model"), required=False, max_length=200, widget=forms.TextInput(_AS_RECORDED)
    )
    temperature = forms.FloatField(
        label=_("Temperature"),
        required=False,
        min_value=0,
        max_value=2,
        widget=forms.NumberInput(_AS_RECORDED),
    )
    seed = forms.IntegerField(
        label=_("Seed"),
        required=False,
        min_value=0,
        max_value=2**31 - 100,
        widget=forms.NumberInput(_AS_RECORDED),
    )
    prompt = TextArea(
        label=_("System prompt"), rows=12, hint=_("Leave this empty, and each case keeps its own.")
    )
    tools = JsonText(list, label=_("Tools that replace those of their names"), hint="[]")
    settings = JsonText(dict, label=_("Other settings"), rows=2, hint='{"max_tokens": 500}')
    max_calls = forms.IntegerField(
        label=_("Most calls"), required=False, min_value=1, max_value=jobs.MOST_CALLS
    )

    @staticmethod
    def initial_for(candidate: Candidate) -> Json:
        settings = dict(candidate.settings)
        # A null takes a recorded setting away, which an empty field does not say.
        given = [name for name in ("temperature", "seed") if settings.get(name) is not None]
        own = {name: settings.pop(name) for name in given}
        copied = {name: getattr(candidate, name) for name in ("label", "model", "prompt", "tools")}
        return {k: v for k, v in (own | copied | {"settings": settings}).items() if v is not None}

    def candidate(self, recorded_prompt: str) -> Candidate:
        given = self.cleaned_data
        own = {name: given[name] for name in ("temperature", "seed") if given[name] is not None}
        fields = {name: given[name] for name in ("label", "model", "tools")}
        fields["settings"] = given["settings"] | own
        fields["prompt"] = None if given["prompt"] in ("", recorded_prompt) else given["prompt"]
        return jobs.candidate_at(given["endpoint"], checked(fields, Candidate))


class EndpointForm(forms.ModelForm[Endpoint]):
    key = forms.CharField(
        label=_("Key"),
        required=False,
        max_length=8000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("It is stored encrypted, and never shown again."),
    )
    drop_key = forms.BooleanField(label=_("Remove the stored key"), required=False)
    field_order = ["name", "is_agent", "url", "key", "drop_key"]

    class Meta:
        model = Endpoint
        fields = (
            "name is_agent url model timeout concurrency daily_calls daily_tokens "
            "for_all_projects projects"
        ).split()
        labels = {"is_agent": _("This is an agent, not a model")}
        widgets = {"projects": forms.CheckboxSelectMultiple}
        help_texts = {
            "url": _(
                "An OpenAI-compatible base, such as http://localhost:8000/v1; "
                "or the agent’s replay address."
            ),
            "model": _("Leave this empty to ask for the model that each case recorded."),
        }

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.instance.sealed_key:
            self.fields["key"].widget.attrs["placeholder"] = _(
                "Leave this empty to keep the stored key"
            )
        else:
            del self.fields["drop_key"]

    def clean(self) -> Json:
        given = self.cleaned_data
        for name, check in (("url", checked_url), ("key", checked_key)):
            try:
                given |= {name: check(given[name])} if name in given else {}
            except BadInputError as error:
                self.add_error(name, error_in_words(error))
        if given.get("key") or given.get("drop_key"):
            self.instance.sealed_key = seal(given.get("key", ""))
        elif self.instance.sealed_key and "url" in self.changed_data:
            # Or pointing it at one's own server would show the key after all.
            self.add_error("key", _("A new address needs the key again."))
        if given.get("projects"):
            given["for_all_projects"] = False
        return super().clean() or given

    def full_clean(self) -> None:
        super().full_clean()
        # No page holds a key, so the form comes back without it, and would be saved so.
        if self.errors and self.data.get("key"):
            self.fields["key"].widget.attrs |= {"required": True, "placeholder": ""}
            if not self.has_error("key"):
                self.add_error("key", _("Enter the key again: nothing was saved."))
