import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import tracing.fields
from accounts.first_tables import CreateTogether


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="DataPolicy",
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
                (
                    "keep_days",
                    models.IntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                    ),
                ),
                ("masked", tracing.fields.OrderedJSONField(default=list)),
                ("patterns", models.TextField(default="")),
                ("expired_traces", models.BigIntegerField(default=0)),
                ("expired_spans", models.BigIntegerField(default=0)),
                (
                    "purge",
                    models.IntegerField(
                        choices=[(0, "Done"), (1, "Wanted"), (2, "Under Way")], default=0
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("queue", models.TextField()),
                ("started_ms", models.BigIntegerField()),
                ("at_ms", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Trace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("external_id", models.TextField()),
                ("revision", models.IntegerField()),
                ("received_ms", models.BigIntegerField()),
                ("started_ms", models.BigIntegerField()),
                ("clock_suspect", models.BooleanField()),
                ("duration_ms", models.BigIntegerField(null=True)),
                ("span_count", models.IntegerField()),
                ("has_root", models.BooleanField()),
                ("is_live", models.BooleanField()),
                ("analysed_ms", models.BigIntegerField(null=True)),
                ("analysed_spans", models.IntegerField()),
                ("due_ms", models.BigIntegerField(null=True)),
                ("ends_ms", models.BigIntegerField(null=True)),
                ("outcome", models.TextField()),
                ("layer", models.TextField()),
                ("kind", models.TextField()),
                ("tool", models.TextField()),
                ("title", models.TextField()),
                ("agent", models.TextField()),
                ("environment", models.TextField()),
                ("release", models.TextField()),
                ("model", models.TextField()),
                ("prompt_name", models.TextField()),
                ("prompt_version", models.TextField()),
                ("session_id", models.TextField()),
                ("user_id", models.TextField()),
                ("input_tokens", models.BigIntegerField()),
                ("output_tokens", models.BigIntegerField()),
                ("cached_tokens", models.BigIntegerField()),
                ("spend", models.TextField()),
                ("slice_id", models.IntegerField()),
                ("facts", models.TextField()),
                ("unrest", models.TextField()),
                ("signs", models.TextField()),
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
            name="Tuning",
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
                ("facts", models.TextField(default="{}")),
                ("last_rule_id", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="ConversationStart",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "digest",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("digest", models.BigIntegerField()),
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
            name="Facet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("metric", models.TextField()),
                ("name", models.TextField()),
                ("first_ms", models.BigIntegerField()),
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
            name="Count",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "facet",
                        "period_ms",
                        "start_ms",
                        "slice_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("period_ms", models.IntegerField()),
                ("start_ms", models.BigIntegerField()),
                ("slice_id", models.IntegerField()),
                ("traces", models.BigIntegerField()),
                ("n0", models.BigIntegerField()),
                ("n1", models.BigIntegerField()),
                ("n2", models.BigIntegerField()),
                ("n3", models.BigIntegerField()),
                ("n4", models.BigIntegerField()),
                (
                    "facet",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="tracing.facet",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Feedback",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("external_id", models.TextField()),
                ("ok", models.BooleanField(null=True)),
                ("outcome", models.TextField(default="")),
                ("comment", models.TextField()),
                ("received_ms", models.BigIntegerField()),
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
            name="InboxRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("project_id", models.BigIntegerField()),
                (
                    "encoding",
                    models.CharField(
                        choices=[("spans", "Spans"), ("otlp", "Otlp Protobuf")], max_length=10
                    ),
                ),
                ("span_count", models.IntegerField()),
                ("size", models.IntegerField()),
                ("received_ms", models.BigIntegerField()),
                ("leased_until_ms", models.BigIntegerField(default=0)),
                ("attempts", models.IntegerField(default=0)),
                ("set_aside", models.BooleanField(default=False)),
                ("error", models.TextField(default="")),
                ("body", models.BinaryField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["project_id", "set_aside", "id", "size"], name="inbox_project"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Issue",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.TextField()),
                ("layer", models.TextField()),
                ("agent", models.TextField()),
                ("tool", models.TextField()),
                ("title", models.TextField()),
                ("title_values", tracing.fields.OrderedJSONField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("open", "Open"),
                            ("muted", "Muted"),
                            ("resolved", "Resolved"),
                            ("merged", "Merged"),
                        ],
                        default="open",
                    ),
                ),
                ("fixed_in", models.TextField(default="")),
                ("muted_until_ms", models.BigIntegerField(null=True)),
                ("muted_peak", models.BigIntegerField(null=True)),
                ("regressed_ms", models.BigIntegerField(null=True)),
                ("escalated_ms", models.BigIntegerField(null=True)),
                ("count", models.BigIntegerField(default=0)),
                ("traces", models.BigIntegerField(default=0)),
                ("first_seen_ms", models.BigIntegerField()),
                ("last_seen_ms", models.BigIntegerField()),
                (
                    "assignee",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "merged_into",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tracing.issue",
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
            name="Fingerprint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("value", models.TextField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="accounts.project",
                    ),
                ),
                (
                    "issue",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fingerprints",
                        to="tracing.issue",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IssueCount",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "issue",
                        "period_ms",
                        "start_ms",
                        "slice_id",
                        "turn",
                        "tool_version",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("period_ms", models.IntegerField()),
                ("start_ms", models.BigIntegerField()),
                ("slice_id", models.IntegerField()),
                ("turn", models.IntegerField()),
                ("tool_version", models.TextField()),
                ("findings", models.BigIntegerField()),
                ("traces", models.BigIntegerField()),
                ("recovered", models.BigIntegerField()),
                (
                    "issue",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="counts",
                        to="tracing.issue",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IssueEvent",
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
                    "issue",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="tracing.issue",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Opinion",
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
                ("by_person", models.BooleanField()),
                ("data", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="SearchTerms",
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
                ("terms", tracing.fields.TermsField()),
            ],
        ),
        migrations.CreateModel(
            name="Finding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.IntegerField()),
                ("kind", models.TextField()),
                ("is_notice", models.BooleanField()),
                ("started_ms", models.BigIntegerField()),
                ("slice_id", models.IntegerField()),
                ("user", models.BigIntegerField(null=True)),
                ("turn", models.IntegerField()),
                ("tool_version", models.TextField()),
                ("recovered", models.BooleanField()),
                ("counted", models.BooleanField()),
                ("conversation", models.BigIntegerField(null=True)),
                ("data", models.TextField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="accounts.project",
                    ),
                ),
                (
                    "issue",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="tracing.issue",
                    ),
                ),
                (
                    "trace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="findings",
                        to="tracing.trace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Correction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.TextField()),
                ("step_id", models.TextField()),
                ("call_key", models.TextField()),
                ("right_kind", models.TextField()),
                ("right_layer", models.TextField()),
                ("made_ms", models.BigIntegerField()),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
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
                    "trace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="corrections",
                        to="tracing.trace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Preamble",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("body", models.BinaryField()),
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
            name="Chunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("span_ids", models.TextField()),
                ("body", models.BinaryField()),
                (
                    "trace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="tracing.trace",
                    ),
                ),
                (
                    "preamble",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="tracing.preamble",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Price",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("model", models.CharField(max_length=200, verbose_name="model")),
                (
                    "input",
                    models.FloatField(
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="input",
                    ),
                ),
                (
                    "output",
                    models.FloatField(
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="output",
                    ),
                ),
                (
                    "cached",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="cached input",
                    ),
                ),
                (
                    "cache_written",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="cache write",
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
            name="Prompt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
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
            name="PromptVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                (
                    "source",
                    models.TextField(
                        choices=[
                            ("declared", "Named by its traces"),
                            ("inferred", "Inferred from traces"),
                            ("written", "Written here"),
                        ]
                    ),
                ),
                ("note", models.TextField(default="")),
                ("created_ms", models.BigIntegerField()),
                ("first_ms", models.BigIntegerField(null=True)),
                ("renderings", models.BigIntegerField(default=0)),
                ("matched_ms", models.BigIntegerField(default=0)),
                ("trace_external_id", models.TextField(default="")),
                ("session_id", models.TextField(default="")),
                ("user_id", models.TextField(default="")),
                ("text", models.TextField()),
                ("template", models.TextField(default="")),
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
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="tracing.prompt",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pulse",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "project",
                        "minute_ms",
                        "facet_id",
                        "issue_id",
                        "slice_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("minute_ms", models.BigIntegerField()),
                ("facet_id", models.BigIntegerField()),
                ("issue_id", models.BigIntegerField()),
                ("slice_id", models.IntegerField()),
                ("traces", models.BigIntegerField()),
                ("n0", models.BigIntegerField()),
                ("n1", models.BigIntegerField()),
                ("n2", models.BigIntegerField()),
                ("n3", models.BigIntegerField()),
                ("n4", models.BigIntegerField()),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SavedView",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=60, verbose_name="name")),
                ("query", models.TextField()),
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
            name="SessionWrite",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.BigIntegerField(db_index=True)),
                ("write", models.BigIntegerField()),
                ("operation", models.BigIntegerField(null=True)),
                ("identity", models.BigIntegerField()),
                ("may_repeat", models.BooleanField()),
                ("repeated", models.BooleanField()),
                (
                    "trace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="tracing.trace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Slice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("agent", models.TextField()),
                ("environment", models.TextField()),
                ("model", models.TextField()),
                ("prompt_name", models.TextField()),
                ("prompt_version", models.TextField()),
                ("release", models.TextField()),
                ("temperature", models.TextField()),
                ("first_ms", models.BigIntegerField()),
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
            name="Tool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("shape_since_ms", models.BigIntegerField(default=0)),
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
            name="ResultShape",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "tool",
                        "digest",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("digest", models.TextField()),
                ("fields", models.TextField()),
                ("results", models.BigIntegerField()),
                ("first_ms", models.BigIntegerField()),
                ("last_ms", models.BigIntegerField()),
                (
                    "tool",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="shapes",
                        to="tracing.tool",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ToolChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("what", models.TextField()),
                ("at_ms", models.BigIntegerField()),
                ("digest", models.TextField()),
                ("is_breaking", models.BooleanField()),
                ("is_live", models.BooleanField(default=True)),
                ("cleared_ms", models.BigIntegerField(null=True)),
                ("data", models.TextField()),
                (
                    "cleared_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "tool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="tracing.tool",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ToolVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.TextField()),
                ("created_ms", models.BigIntegerField()),
                ("first_ms", models.BigIntegerField(null=True)),
                ("definition", tracing.fields.OrderedJSONField()),
                (
                    "tool",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="tracing.tool",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ToolOffer",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "version",
                        "agent",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("agent", models.TextField()),
                ("last_ms", models.BigIntegerField()),
                ("among", models.IntegerField()),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="offers",
                        to="tracing.toolversion",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="tool",
            name="registered",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="tracing.toolversion",
            ),
        ),
        migrations.CreateModel(
            name="ExpiredTrace",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.TextField()),
                ("span_ids", models.TextField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="accounts.project",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["project", "digest"], name="expired_sender_id")],
            },
        ),
        migrations.AddIndex(
            model_name="facet",
            index=models.Index(fields=["project", "metric"], name="facet_metric"),
        ),
        migrations.AddConstraint(
            model_name="facet",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_facet"),
        ),
        migrations.AddIndex(
            model_name="feedback",
            index=models.Index(fields=["project", "external_id"], name="feedback_trace"),
        ),
        migrations.AddIndex(
            model_name="feedback",
            index=models.Index(fields=["project", "id"], name="feedback_newest"),
        ),
        migrations.AddIndex(
            model_name="issue",
            index=models.Index(fields=["project", "count", "id"], name="issue_largest"),
        ),
        migrations.AddConstraint(
            model_name="fingerprint",
            constraint=models.UniqueConstraint(fields=("project", "value"), name="one_fingerprint"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["project", "started_ms", "id"], name="trace_newest"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                fields=["project", "outcome", "started_ms", "id"], name="trace_outcome"
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                fields=["project", "session_id", "started_ms"], name="trace_session"
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["project", "user_id", "started_ms"], name="trace_user"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("unrest__gt", "")),
                fields=["project", "started_ms"],
                name="trace_unrest",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("due_ms__isnull", False)), fields=["due_ms"], name="trace_due"
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("ends_ms__isnull", False)),
                fields=["ends_ms"],
                name="trace_ends",
            ),
        ),
        migrations.AddConstraint(
            model_name="trace",
            constraint=models.UniqueConstraint(
                fields=("project", "external_id"), name="trace_sender_id"
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(
                fields=["project", "kind", "started_ms", "trace"], name="finding_kind"
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(
                condition=models.Q(("is_notice", True)),
                fields=["project", "kind", "started_ms", "trace"],
                name="finding_notice",
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(
                condition=models.Q(("issue__isnull", False)),
                fields=["issue", "started_ms", "trace", "counted", "slice_id", "user"],
                name="finding_issue",
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(
                condition=models.Q(("conversation__isnull", False)),
                fields=["conversation"],
                name="finding_conversation",
            ),
        ),
        migrations.AddConstraint(
            model_name="correction",
            constraint=models.UniqueConstraint(
                fields=("trace", "kind", "step_id", "call_key"), name="one_correction"
            ),
        ),
        migrations.AddConstraint(
            model_name="price",
            constraint=models.UniqueConstraint(fields=("project", "model"), name="one_price"),
        ),
        migrations.AddConstraint(
            model_name="prompt",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_prompt"),
        ),
        migrations.AddConstraint(
            model_name="promptversion",
            constraint=models.UniqueConstraint(
                fields=("prompt", "name"), name="one_prompt_version"
            ),
        ),
        migrations.AddConstraint(
            model_name="savedview",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_view_name"),
        ),
        migrations.AddConstraint(
            model_name="slice",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_slice"),
        ),
        migrations.AddConstraint(
            model_name="toolversion",
            constraint=models.UniqueConstraint(fields=("tool", "digest"), name="one_tool_version"),
        ),
        migrations.AddConstraint(
            model_name="tool",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_tool"),
        ),
    ]
    operations = [CreateTogether(state_operations=operations)]
