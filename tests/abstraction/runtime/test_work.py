from abstraction.runtime import counting, uncounted


def test_uncounted_seconds_are_left_out_of_every_open_count(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    with counting() as outer:
        now[0] += 1
        with counting() as inner:
            now[0] += 2
            with uncounted():
                now[0] += 4
    assert (outer.seconds, inner.seconds) == (3, 2)
