"""Track the car ahead from noisy radar readings, and notice when it brakes.

Run it with `python examples/car_ahead.py`. While the acceleration is constant, the position is
p + v t + a t²/2, which is linear in (p, v, a), and each new reading lands near its prediction.
"""

from collections.abc import Iterator

import numpy as np

import leverfit as lf


def radar() -> Iterator[tuple[float, float]]:
    """Time and position, 20 times a second and good to 10 cm. A false echo at 6 s; braking from 10 s."""
    noise = np.random.default_rng(1)
    for tick in range(300):
        time = tick / 20
        position = 20 * time + 0.5 * time**2 / 2 - 3.5 * max(time - 10, 0) ** 2 / 2
        yield time, position + noise.normal(0, 0.1) + (25 if tick == 120 else 0)


def main() -> None:
    track = lf.RecursiveFit(2, guard=True, names=["speed", "acceleration"])
    for time, position in radar():
        step = track.update([time, time**2 / 2], position)
        if step.blunder:
            print(f"{time:5.2f} s  a reading {step.predicted_residual:+.1f} m off was kept out")
        elif step.change:
            print(f"{time:5.2f} s  the motion has changed: tracking afresh")
        elif time % 2 == 0 and time > 0:
            _, speed, acceleration = step.coef
            print(
                f"{time:5.2f} s  speed {speed + acceleration * time:4.1f} m/s, "
                f"acceleration {acceleration:+.2f} ± {track.se[2]:.3f} m/s²"
            )


if __name__ == "__main__":
    main()
