"""What a session has cost."""

from collections import Counter

from stilts.app.slash.command import Call, slash
from stilts.core.model import Usage
from stilts.store.log import Reset, RunEnd


@slash("/metrics")
async def metrics(call: Call) -> str:
    """Show tokens, cache reuse, calls, speeds and cost."""
    setup = call.session.setup
    bodies = [entry.body for entry in setup.log.entries]
    runs = [body for body in bodies if isinstance(body, RunEnd)]
    usage, prices = sum((run.usage for run in runs), Usage()), setup.options.settings
    fresh = usage.prompt_tokens - usage.cached_tokens
    calls = Counter(evidence.call.name for evidence in setup.log.evidence)
    index = setup.toolbox.context.index
    cost = prices.cost_of(usage)
    rows = {
        "Runs": len(runs),
        "Tokens": f"{usage.prompt_tokens:,} prompt, {usage.output_tokens:,} output",
        "Cache reuse": _share(usage.cached_tokens, usage.prompt_tokens, "prompt tokens")
        if usage.cached_tokens
        else "none that the server reported",
        "Index reuse": _share(index.files_reused, index.files_checked, "files since opening"),
        "Compactions": sum(isinstance(b, Reset) and b.why == "compaction" for b in bodies),
        "Tool calls": ", ".join(f"{name} {count}" for name, count in calls.most_common()) or 0,
        "Prefill": _speed(fresh, sum(run.prefill_seconds for run in runs)),
        "Decode": _speed(usage.output_tokens, sum(run.decode_seconds for run in runs)),
        "Cost": f"{cost:.4f}" if cost else "0 (agent.input_price sets a price)",
    }
    return "\n".join(f"{label:13}{value}" for label, value in rows.items())


def _share(part: int, whole: int, unit: str) -> str:
    return f"{part / max(whole, 1):.0%} ({part:,} of {whole:,} {unit})"


def _speed(tokens: int, seconds: float) -> str:
    return f"{tokens / seconds:,.1f} tokens a second" if seconds and tokens else "not measured"
