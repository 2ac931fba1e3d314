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
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("slack", "Slack"),
                            ("feishu", "Feishu or Lark"),
                            ("dingtalk", "DingTalk"),
                            ("wecom", "WeCom"),
                            ("pagerduty", "PagerDuty"),
                            ("email", "E-mail"),
                            ("webhook", "Signed webhook"),
                        ],
                        max_length=20,
                        verbose_name="type",
                    ),
                ),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                (
                    "language",
                    models.CharField(
                        choices=[("en", "English"), ("zh", "中文")],
                        default="en",
                        max_length=2,
                        verbose_name="language of messages",
                    ),
                ),
                ("time_zone", models.CharField(default="UTC", max_length=64)),
                (
                    "includes_text",
                    models.BooleanField(
                        default=False,
                        verbose_name="Quote an example, which holds conversation text",
                    ),
                ),
                (
                    "allows_private",
                    models.BooleanField(
                        default=False, verbose_name="Allow a private address, and no TLS"
                    ),
                ),
                ("host", models.TextField()),
                ("site_url", models.TextField()),
                ("sealed", models.TextField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="channels",
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AlertRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("no_consent", "A high-risk action without consent"),
                            ("regression", "A regression"),
                            ("new_issue", "A new issue"),
                            ("escalation", "An escalation"),
                            ("tool_change", "A breaking tool change"),
                            ("tool_errors", "A tool’s error rate"),
                            ("failure_rate", "An agent’s failure rate"),
                            ("cost", "Cost"),
                            ("silence", "An agent gone silent"),
                        ],
                        max_length=20,
                        verbose_name="alert on",
                    ),
                ),
                ("is_on", models.BooleanField(default=True, verbose_name="On")),
                (
                    "threshold",
                    models.FloatField(
                        default=0, validators=[django.core.validators.MinValueValidator(0)]
                    ),
                ),
                (
                    "minutes",
                    models.IntegerField(
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(720),
                        ],
                        verbose_name="window, in minutes",
                    ),
                ),
                (
                    "least",
                    models.IntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                    ),
                ),
                (
                    "cool_down",
                    models.IntegerField(
                        default=30,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1440),
                        ],
                        verbose_name="cool-down, in minutes",
                    ),
                ),
                (
                    "agent",
                    models.CharField(blank=True, max_length=200, verbose_name="only this agent"),
                ),
                (
                    "tool",
                    models.CharField(blank=True, max_length=200, verbose_name="only this tool"),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alert_rules",
                        to="accounts.project",
                    ),
                ),
                (
                    "channels",
                    models.ManyToManyField(
                        blank=True, to="dashboards.channel", verbose_name="only these channels"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("opened_ms", models.BigIntegerField()),
                ("ended_ms", models.BigIntegerField(null=True)),
                ("acknowledged_ms", models.BigIntegerField(null=True)),
                (
                    "acknowledged_by",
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
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "what",
                    models.TextField(
                        choices=[("alert", "Alert"), ("recovery", "Recovery"), ("test", "Test")]
                    ),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("dropped", "No longer needed"),
                        ],
                        default="waiting",
                    ),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("due_ms", models.BigIntegerField(null=True)),
                ("at_ms", models.BigIntegerField()),
                ("error", badcases.models.SentenceField(default="")),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="dashboards.channel",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="dashboards.incident",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Signal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "type",
                    models.TextField(
                        choices=[
                            ("no_consent", "A high-risk action without consent"),
                            ("regression", "A regression"),
                            ("new_issue", "A new issue"),
                            ("escalation", "An escalation"),
                            ("tool_change", "A breaking tool change"),
                            ("tool_errors", "A tool’s error rate"),
                            ("failure_rate", "An agent’s failure rate"),
                            ("cost", "Cost"),
                            ("silence", "An agent gone silent"),
                        ]
                    ),
                ),
                ("subject", models.TextField()),
                ("agent", models.TextField()),
                ("tool", models.TextField()),
                ("traces", models.BigIntegerField()),
                ("values", tracing.fields.OrderedJSONField()),
                ("since_ms", models.BigIntegerField()),
                ("raised_ms", models.BigIntegerField()),
                ("ended_ms", models.BigIntegerField(null=True)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="signals",
                        to="dashboards.incident",
                    ),
                ),
                (
                    "issue",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="tracing.issue",
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="dashboards.alertrule",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Silence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "type",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("no_consent", "A high-risk action without consent"),
                            ("regression", "A regression"),
                            ("new_issue", "A new issue"),
                            ("escalation", "An escalation"),
                            ("tool_change", "A breaking tool change"),
                            ("tool_errors", "A tool’s error rate"),
                            ("failure_rate", "An agent’s failure rate"),
                            ("cost", "Cost"),
                            ("silence", "An agent gone silent"),
                        ],
                        max_length=20,
                        verbose_name="alerts on",
                    ),
                ),
                ("agent", models.CharField(blank=True, max_length=200, verbose_name="agent")),
                ("tool", models.CharField(blank=True, max_length=200, verbose_name="tool")),
                ("reason", models.CharField(blank=True, max_length=200, verbose_name="reason")),
                ("until_ms", models.BigIntegerField()),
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
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="silences",
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(fields=["project", "ended_ms"], name="incident_open"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_ms__isnull", False)),
                fields=["due_ms"],
                name="delivery_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(
                fields=("incident", "channel", "what"), name="told_once"
            ),
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(fields=["rule", "ended_ms"], name="signal_recent"),
        ),
    ]
    operations = [CreateTogether(state_operations=operations)]
