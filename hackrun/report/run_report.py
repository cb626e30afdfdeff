from hackrun.store.rundir import write_json


def write_report(r, folder):
    x = r.result()
    write_json(folder / "summary.json", x)
    return x
