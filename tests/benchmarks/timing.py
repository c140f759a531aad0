import time
from statistics import median


def interleaved_medians_s(contenders, rounds):
    """Each contender takes the round's number. A first round, which warms caches, is dropped."""
    times_s = {name: [] for name in contenders}
    for round_ in range(rounds + 1):
        for name, work in contenders.items():
            started_s = time.perf_counter()
            work(round_)
            times_s[name].append(time.perf_counter() - started_s)
    return {name: median(each[1:]) for name, each in times_s.items()}


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
