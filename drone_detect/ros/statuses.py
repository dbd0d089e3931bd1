"""Alerts and health as diagnostic statuses, so that there is no custom message to build."""

import json
from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from drone_detect.live.runner import LiveRunner
from drone_detect.patrol import Alert
from drone_detect.records import alert_record


def alert_status(alert: Alert, node_name: str) -> DiagnosticStatus:
    level = DiagnosticStatus.ERROR if alert.rule == "blind" else DiagnosticStatus.WARN
    return DiagnosticStatus(
        level=DiagnosticStatus.OK if alert.event == "end" else level,
        name=alert.rule,
        message=alert.summary(),
        hardware_id=node_name,
        values=_key_values(alert_record(alert)),
    )


def health_status(
    runner: LiveRunner[Any], node_name: str, facts: Mapping[str, object]
) -> DiagnosticStatus:
    blind = [alert.summary() for alert in runner.blind.values()]
    faults = runner.health.recent_faults()
    warnings = [*faults.values(), *([] if runner.enabled else ["disabled"])]
    failing = blind or faults.keys() & {"failures", "unrecorded"}
    return DiagnosticStatus(
        level=DiagnosticStatus.ERROR
        if failing
        else DiagnosticStatus.WARN
        if warnings
        else DiagnosticStatus.OK,
        name=node_name,
        message="; ".join(blind + warnings)
        or ("watching" if runner.model else "waiting for the first frame"),
        hardware_id=node_name,
        values=_key_values({**runner.health.report(), "model": runner.model, **facts}),
    )


def _key_values(record: Mapping[str, object]) -> list[KeyValue]:
    """Text stays as it is, and every other value is JSON."""
    return [
        KeyValue(key=key, value=value if isinstance(value, str) else json.dumps(value))
        for key, value in record.items()
    ]
