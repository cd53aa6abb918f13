import tributary as tb
from tributary import Clients, analytics, float64

ROWS = {name: float64[None] for name in ["time", "event", "age", "count", "group", "flag"]}


@tb.computation
def main(d: Clients[ROWS]):
    group, flag = analytics.factor(d["group"], [0, 1, 2]), analytics.factor(d["flag"], [0, 1])
    x, time, event = {"age": d["age"], "count": d["count"], "group": group}, d["time"], d["event"]
    offset = tb.federated_map(tb.log, time)
    return {
        "efron": analytics.cox(x, time, event),
        "breslow": analytics.cox(x, time, event, ties="breslow"),
        "sites": analytics.cox(x, time, event, strata="site"),
        "strata": analytics.cox(x, time, event, strata=flag),
        "binomial": analytics.glm(x, event, "binomial"),
        "poisson": analytics.glm(x, event, "poisson", offset=offset),
        "gaussian": analytics.glm(x, time, "gaussian"),
        "gamma": analytics.glm(x, time, "gamma", link="log"),
        "curves": analytics.kaplan_meier(time, event, by=group),
        "log_rank": analytics.log_rank(time, event, group),
        "welch": analytics.t_test(d["age"], flag),
        "pearson": analytics.chi_squared(group, flag),
        "one": analytics.table_one(d, by=group, continuous="age", skewed="count"),
        "auc": analytics.auc(d["age"], event),
    }
