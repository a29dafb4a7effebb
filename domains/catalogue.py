"""The worlds by name."""

from typing import Any

from fdbn.common.registry import build

FACTORED = {
    "sysadmin": "domains.sysadmin:sysadmin",
    "stock-trading": "domains.stock_trading:stock_trading",
    "taxi": "domains.taxi:taxi",
    "random": "domains.random_world:random_world",
    "trap": "domains.trap:trap",
}
EVERYDAY = {
    "ward": "domains.everyday.health:Ward",
    "many-signs": "domains.everyday.health:ManySigns",
    "trial": "domains.everyday.health:Trial",
    "wear": "domains.everyday.industry:Wear",
    "retention": "domains.everyday.commerce:Retention",
    "season": "domains.everyday.commerce:Season",
    "dosing": "domains.everyday.health:Dosing",
    "red-line": "domains.everyday.industry:RedLine",
    "expert": "domains.everyday.industry:Expert",
    "arrears": "domains.everyday.commerce:Arrears",
    "habits": "domains.everyday.health:Habits",
    "arms": "domains.everyday.commerce:Arms",
}
AWKWARD = {
    "claims": "domains.everyday.awkward:Claims",
    "upsell": "domains.everyday.awkward:Upsell",
    "guideline": "domains.everyday.awkward:Guideline",
    "rollout": "domains.everyday.awkward:Rollout",
    "harvest": "domains.everyday.awkward:Harvest",
    "patchy": "domains.everyday.awkward:Patchy",
    "reservoir": "domains.everyday.awkward:Reservoir",
    "catalogue": "domains.everyday.awkward:Catalogue",
    "tonic": "domains.everyday.awkward:Tonic",
}
CONFOUNDED = {
    "referral": "domains.everyday.confounded:Referral",
    "follow-up": "domains.everyday.confounded:FollowUp",
}
SIMULATED = EVERYDAY | AWKWARD | CONFOUNDED
DOMAINS = FACTORED | SIMULATED | {"curves": "domains.curves:Curves"}


def make(name: str, **options: Any) -> Any:
    """A benchmark world by name: an `MDP` if it is in `FACTORED`, and otherwise a `Process`."""
    return build("domain", name, DOMAINS, options)
