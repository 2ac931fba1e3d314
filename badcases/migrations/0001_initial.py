import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import badcases.models
import tracing.fields
from accounts.first_tables import CreateTogether


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("tracing", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Case",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("trace_external_id", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("prompt_name", models.TextField()),
                ("prompt_version", models.TextField()),
                ("release", models.TextField()),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("reproduced", "Reproduced"),
                            ("diagnosed", "Layer named"),
                            ("passed", "Run passed"),
                            ("watching", "Watched in production"),
                            ("closed", "Closed"),
                        ],
                        default="open",
                        max_length=20,
                    ),
                ),
                ("skipped", tracing.fields.OrderedJSONField(default=list)),
                ("reopened_ms", models.BigIntegerField(null=True)),
                (
                    "fix_type",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("prompt", "The prompt"),
                            ("tool_schema", "A tool’s schema or description"),
                            ("tool", "A tool or its back end"),
                            ("code", "The agent’s code"),
                            ("model", "The model or its settings"),
                        ],
                        max_length=20,
                    ),
                ),
                ("fix", models.TextField()),
                ("finding", models.TextField()),
                ("key", models.TextField()),
                ("title", models.TextField()),
                ("is_failure", models.BooleanField()),
                ("kind", models.TextField()),
                ("layer", models.TextField()),
                ("tool", models.TextField()),
                ("agent", models.TextField()),
                ("evidence", models.TextField()),
                ("severity", models.TextField()),
                ("must_pass", models.BooleanField()),
                ("tags", tracing.fields.OrderedJSONField()),
                ("tools_tested", tracing.fields.OrderedJSONField()),
                ("tools_offered", tracing.fields.OrderedJSONField()),
                ("digest", models.TextField()),
                ("data", models.TextField()),
                ("spans", models.BinaryField()),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "issue",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="cases",
                        to="tracing.issue",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="accounts.project"
                    ),
                ),
                (
                    "prompt_versions",
                    models.ManyToManyField(related_name="cases", to="tracing.promptversion"),
                ),
                (
                    "trace",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="cases",
                        to="tracing.trace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Watch",
            fields=[
                (
                    "case",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="badcases.case",
                    ),
                ),
                ("fixed_in", models.TextField()),
                ("days", models.IntegerField()),
                ("traces_needed", models.IntegerField()),
                ("traces", models.IntegerField(default=0)),
                ("first_trace_ms", models.BigIntegerField(null=True)),
                ("count_at_ms", models.BigIntegerField(default=0)),
                ("last_finding_id", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("is_agent", models.BooleanField(default=False)),
                ("url", models.CharField(max_length=1000, verbose_name="address")),
                ("sealed_key", models.TextField(blank=True)),
                ("model", models.CharField(blank=True, max_length=200, verbose_name="model")),
                (
                    "timeout",
                    models.IntegerField(
                        default=60,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                        verbose_name="time-out in seconds",
                    ),
                ),
                (
                    "concurrency",
                    models.IntegerField(
                        default=4,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(64),
                        ],
                        verbose_name="calls at once",
                    ),
                ),
                (
                    "daily_calls",
                    models.IntegerField(
                        default=5000,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="calls a day",
                    ),
                ),
                (
                    "daily_tokens",
                    models.BigIntegerField(
                        default=20000000,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100000000000000),
                        ],
                        verbose_name="tokens a day",
                    ),
                ),
                (
                    "for_all_projects",
                    models.BooleanField(default=True, verbose_name="for every project"),
                ),
                (
                    "projects",
                    models.ManyToManyField(
                        blank=True, to="accounts.project", verbose_name="or only for these"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="EndpointUse",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "endpoint",
                        "day_ms",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("day_ms", models.BigIntegerField()),
                ("calls", models.BigIntegerField()),
                ("tokens", models.BigIntegerField()),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="badcases.endpoint",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at_ms", models.BigIntegerField()),
                ("type", models.TextField()),
                ("values", tracing.fields.OrderedJSONField()),
                ("text", models.TextField()),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="badcases.case",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_outside", models.BooleanField(default=False)),
                ("created_ms", models.BigIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Waiting"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("cancelled", "Cancelled"),
                            ("broken", "Could not run"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("lease", models.TextField()),
                ("leased_until_ms", models.BigIntegerField(default=0)),
                ("starts_without_progress", models.IntegerField(default=0)),
                ("expected_calls", models.IntegerField()),
                ("most_calls", models.IntegerField()),
                ("calls", models.IntegerField(default=0)),
                ("tokens", models.BigIntegerField(default=0)),
                ("attempt_count", models.IntegerField(default=0)),
                ("problem", badcases.models.SentenceField(default="")),
                ("outcome", models.TextField()),
                ("case_counts", tracing.fields.OrderedJSONField(default=dict)),
                ("candidate_data", models.TextField()),
                ("facts", models.TextField()),
                ("tries", models.IntegerField(default=0)),
                ("tried_case", models.TextField()),
                ("report_data", models.TextField()),
                (
                    "baseline",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="badcases.job",
                    ),
                ),
                (
                    "case",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="badcases.case",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="badcases.endpoint",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="accounts.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CaseRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("status", models.TextField()),
                ("passed", models.IntegerField()),
                ("ran", models.IntegerField()),
                ("shows_failure", models.BooleanField()),
                ("form_digests", tracing.fields.OrderedJSONField()),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="badcases.case",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="badcases.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("case_key", models.TextField()),
                ("form", models.TextField()),
                ("side", models.TextField()),
                ("data", models.TextField()),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attempts",
                        to="badcases.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Judgement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "why",
                    models.TextField(
                        choices=[
                            ("reported", "Reported"),
                            ("suspicious", "Suspicious"),
                            ("sample", "Random sample"),
                            ("reviewed", "To compare with people"),
                            ("repeat", "Asked again"),
                        ]
                    ),
                ),
                ("is_repeat", models.BooleanField()),
                ("status", models.TextField()),
                ("kind", models.TextField()),
                ("problem", badcases.models.SentenceField(default="")),
                ("is_condensed", models.BooleanField()),
                ("model", models.TextField()),
                ("rubric", models.TextField()),
                ("at_ms", models.BigIntegerField()),
                ("drawn_ms", models.BigIntegerField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="accounts.project"
                    ),
                ),
                (
                    "trace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="judgements",
                        to="tracing.trace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="JudgeUse",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "day_ms",
                        "model",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("day_ms", models.BigIntegerField()),
                ("model", models.TextField()),
                ("calls", models.BigIntegerField()),
                ("input", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LabelEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at_ms", models.BigIntegerField()),
                ("type", models.TextField()),
                ("values", tracing.fields.OrderedJSONField()),
                ("text", models.TextField()),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "prompt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="tracing.prompt",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Pick",
            fields=[
                (
                    "trace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="tracing.trace",
                    ),
                ),
                (
                    "why",
                    models.TextField(
                        choices=[
                            ("reported", "Reported as failed, and no rule explains it"),
                            ("judged", "A check on the judge"),
                            ("audit", "A check on the judge"),
                            ("comment", "A user left a comment"),
                            ("corrects", "The user corrected the agent"),
                            ("repeats", "The user had to repeat a request"),
                            ("wants_person", "The user asked for a person"),
                            ("ranked", "Likely to have failed"),
                        ]
                    ),
                ),
                ("place", models.IntegerField()),
                ("score", models.FloatField(default=0)),
                ("reasons", tracing.fields.OrderedJSONField(default=list)),
                ("prompted_by", models.BigIntegerField(db_index=True, null=True)),
                ("is_done", models.BooleanField(default=False)),
                ("claimed_until_ms", models.BigIntegerField(default=0)),
                (
                    "claimed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="accounts.project",
                    ),
                ),
                (
                    "skipped_by",
                    models.ManyToManyField(related_name="+", to=settings.AUTH_USER_MODEL),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PlaybookEdit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.TextField()),
                ("language", models.TextField()),
                ("is_latest", models.BooleanField()),
                ("at_ms", models.BigIntegerField()),
                ("note", models.TextField()),
                ("shipped_digest", models.TextField()),
                ("text", models.TextField()),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RegressionSet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "baseline",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="badcases.job",
                    ),
                ),
                ("cases", models.ManyToManyField(related_name="sets", to="badcases.case")),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="accounts.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Label",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("earlier", tracing.fields.OrderedJSONField(default=list)),
                (
                    "prompt",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labels",
                        to="tracing.prompt",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="labels",
                        to="tracing.promptversion",
                    ),
                ),
                (
                    "required_set",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="labels",
                        to="badcases.regressionset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "trace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="tracing.trace",
                    ),
                ),
                ("kind", models.TextField()),
                ("at_ms", models.BigIntegerField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="accounts.project",
                    ),
                ),
                (
                    "reviewer",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reviewing",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="accounts.project",
                    ),
                ),
                ("model", models.CharField(blank=True, max_length=200, verbose_name="model")),
                (
                    "daily_calls",
                    models.IntegerField(
                        default=200,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="calls a day",
                    ),
                ),
                (
                    "daily_sample",
                    models.IntegerField(
                        default=20,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                        verbose_name="random traces a day",
                    ),
                ),
                (
                    "length",
                    models.IntegerField(
                        default=32000,
                        validators=[
                            django.core.validators.MinValueValidator(4000),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="most characters of a trace",
                    ),
                ),
                ("paused_until_ms", models.BigIntegerField(default=0)),
                ("problem", badcases.models.SentenceField(default="")),
                ("ranked_ms", models.BigIntegerField(null=True)),
                ("rank_due_ms", models.BigIntegerField(default=0)),
                ("ranked_state", models.TextField(default="")),
                ("ranked_traces", models.IntegerField(default=0)),
                ("learned_from", models.IntegerField(default=0)),
                (
                    "endpoint",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="badcases.endpoint",
                        verbose_name="endpoint",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RubricQuestion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "text",
                    models.CharField(
                        max_length=300, verbose_name="question, to which a yes is a failure"
                    ),
                ),
                ("criteria", models.CharField(max_length=1000, verbose_name="criteria")),
                ("kind", models.CharField(max_length=100)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rubric_questions",
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                (
                    "trace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="tracing.trace",
                    ),
                ),
                ("at_ms", models.BigIntegerField()),
                ("needs_judge", models.BooleanField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="accounts.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SetVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("digests", tracing.fields.OrderedJSONField()),
                ("created_ms", models.BigIntegerField()),
                (
                    "set",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="badcases.regressionset",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="version",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="runs",
                to="badcases.setversion",
            ),
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.TextField()),
                ("data", models.TextField()),
                (
                    "set",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="snapshots",
                        to="badcases.regressionset",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.UniqueConstraint(fields=("project", "key"), name="one_case"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(fields=("job", "key"), name="one_attempt"),
        ),
        migrations.AddIndex(
            model_name="pick",
            index=models.Index(
                fields=["project", "is_done", "place", "-score", "-trace"], name="pick_next"
            ),
        ),
        migrations.AddIndex(
            model_name="playbookedit",
            index=models.Index(fields=["project", "is_latest", "slug"], name="playbook_latest"),
        ),
        migrations.AddConstraint(
            model_name="regressionset",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_set_name"),
        ),
        migrations.AddConstraint(
            model_name="label",
            constraint=models.UniqueConstraint(fields=("prompt", "name"), name="one_label"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["project", "at_ms"], name="review_newest"),
        ),
        migrations.AddConstraint(
            model_name="setversion",
            constraint=models.UniqueConstraint(fields=("set", "number"), name="one_version"),
        ),
        migrations.AddConstraint(
            model_name="snapshot",
            constraint=models.UniqueConstraint(fields=("set", "digest"), name="one_snapshot"),
        ),
    ]
    operations = [CreateTogether(state_operations=operations)]
