"""Time reading, checking, stays and the simulated city, on simulated GPS of three sizes.

python scripts/benchmarks/sizes_stays.py [--sizes small large tenfold] [--only REGEX] [--keep DIR]
"""

import numpy as np
import pyarrow as pa
import pyarrow.csv
from timing import Call, time_sizes

FIXES = {"small": 40_000, "large": 4_000_000, "tenfold": 40_000_000}
FIXES_EACH, STEP_S, MOVE_CHANCE = 2_000, 60, 0.02
FIXES_PER_CITY_PERSON = 400

IMPORTED = "from hierembed import detect_stays"
FRAME = f"{IMPORTED}; import pandas; frame = pandas.read_csv('gps.csv', engine='pyarrow')"
READERS = "from hierembed.io.readers import read_fixes, read_times, read_visits"
CITY = "from hierembed import simulate_city; people = int(open('city_people.txt').read())"
JOBS = (
    "hierembed check gps.csv",
    "hierembed stays gps.csv --timezone Asia/Tokyo -o stays.parquet",
    Call("detect_stays(frame, timezone='Asia/Tokyo')", FRAME),
    *(Call(f"{reader}('gps.csv')", READERS) for reader in ("read_fixes", "read_visits", "read_times")),
    Call("simulate_city(139.7, 35.7, people)", CITY),
)


def prepare(folder, size):
    """Everyone's position once a minute, in time order: at rest with 10 m of noise, now and then moving 1 km."""
    rng, people = np.random.default_rng(0), FIXES[size] // FIXES_EACH
    ids, position = pa.array([f"u{person}" for person in range(people)]), rng.normal([139.7, 35.7], 0.1, (people, 2))
    style = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with (folder / "gps.csv").open("wb") as file:
        file.write(b"user_id,timestamp,lon,lat\n")
        for step in range(FIXES_EACH):
            position += rng.normal(0, 0.01, position.shape) * (rng.random((people, 1)) < MOVE_CHANCE)
            times = np.datetime64("2024-03-04", "s") + step * STEP_S + rng.integers(STEP_S, size=people)
            lon, lat = rng.normal(position, 1e-4).round(6).T
            pyarrow.csv.write_csv(pa.table([ids, times, lon, lat], names=list("abcd")), file, style)
    (folder / "city_people.txt").write_text(str(city_people := FIXES[size] // FIXES_PER_CITY_PERSON))
    return f"{FIXES[size]:,} simulated fixes of {people:,} people, and a city of {city_people:,}"


if __name__ == "__main__":
    time_sizes(__doc__, prepare, JOBS)
