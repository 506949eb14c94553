"""Writes trials as each vendor's program would export them from a letterboxed screen."""

import csv
import itertools
from typing import NamedTuple

from PIL import Image

WIDTH, HEIGHT = 1920, 1080
FIT = ["--screen", "1920x1080", "--placement", "fit"]


class Look(NamedTuple):
    x: float  # Pixels of the screen.
    y: float
    start: float
    duration: float
    on_image: bool
    fractions: tuple[float, float]


class Shown(NamedTuple):
    subject: str
    image: str
    box: tuple[float, float, float, float]
    looks: list[Look]


def letterboxed(study):
    """The rows of a study's fixations.csv, off the image or not, by trial and on the screen."""
    with (study / "fixations.csv").open() as file:
        rows = list(csv.DictReader(file))
    trials = []
    for (subject, name), group in itertools.groupby(rows, lambda r: (r["subject"], r["image"])):
        with Image.open(study / "images" / name) as image:
            aspect = image.width / image.height
        w, h = (HEIGHT * aspect, HEIGHT) if aspect < WIDTH / HEIGHT else (WIDTH, WIDTH / aspect)
        left, top, looks = (WIDTH - w) / 2, (HEIGHT - h) / 2, []
        for row in group:
            x, y, *times = (float(row[key]) for key in ("x", "y", "start", "duration"))
            on_image = 0 <= x <= 1 and 0 <= y <= 1
            looks.append(Look(left + x * w, top + y * h, *times, on_image, (x, y)))
        trials.append(Shown(subject, name, (left, top, w, h), looks))
    return trials


def sessions(trials):
    """Each subject's trials, with their number and their onset in seconds."""
    for subject, own in itertools.groupby(trials, lambda trial: trial.subject):
        yield subject, [(n, 100 + 10 * n, trial) for n, trial in enumerate(own, 1)]


def save(path, rows, delimiter="\t", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(delimiter.join(map(str, row)) + "\r\n" for row in rows)
    path.write_bytes(text.encode(encoding))
    return path


def ms(seconds):
    return round(seconds * 1000)


def data_viewer(folder, trials):
    fields = ["X", "Y", "START", "END", "DURATION"]
    rows = [["RECORDING_SESSION_LABEL", "TRIAL_INDEX", "EYE_USED", "picture"]]
    rows[0] += [f"CURRENT_FIX_{field}" for field in fields]
    for subject, session in sessions(trials):
        for n, _, trial in session:
            key = [subject.upper(), n, "RIGHT", "stimuli\\" + trial.image.replace(".jpg", ".bmp")]
            rows += [[*key, *"....."], [*key, -3270.0, 3270.0, 1, 20, 20]]
            for x, y, start, duration, *_ in trial.looks:
                times = ms(start), ms(start + duration) - 1, ms(duration)
                rows.append([*key, f"{x:.1f}", f"{y:.1f}", *times])
    path = save(folder / "report.xls", rows, encoding="utf-16")
    return [path], [*FIT, "--image-column", "picture"]


def asc(folder, trials):
    paths = []
    for subject, session in sessions(trials):
        lines = ["** CONVERTED FROM x.edf", "MSG\t1 DISPLAY_COORDS 0 0 1919 1079"]
        for n, onset, trial in session:
            t, (_, _, w, h) = ms(onset), trial.box
            lines += [
                f"MSG\t{t - 900} TRIALID {n}",
                f"START\t{t - 800} \tLEFT\tRIGHT\tSAMPLES\tEVENTS",
                f"MSG\t{t - 700} !V IMGLOAD CENTER ../cross.png 960 540",
                f"MSG\t{t - 699} tecnología",
                f"{t - 600}\t 960.0\t 540.0\t 284.0\t...",
                f"EFIX L   {t - 600}\t{t - 301}\t300\t  960.0\t  540.0\t    284",
                f"MSG\t{t + 14} 14 !V IMGLOAD CENTER ../my pictures/{trial.image} 960 540 {w} {h}",
            ]
            for x, y, start, duration, *_ in trial.looks:
                times = f"{t + ms(start)}\t{t + ms(start + duration) - 1}\t{ms(duration)}"
                lines.append(f"EFIX L   {times}\t{x:7.1f}\t{y:7.1f}\t    284")
                lines.append(f"EFIX R   {times}\t{x + 30:7.1f}\t{y:7.1f}\t    310")
            lines += [f"END\t{t + 5000} \tSAMPLES\tEVENTS", f"MSG\t{t + 5001} TRIAL_RESULT 0"]
        paths.append(save(folder / f"{subject}_block1.asc", zip(lines), encoding="cp1252"))
    return paths, []


def _pro_lab(folder, trials, names, cells, per_second):
    rows = [[names[0], "Participant name", "Event", "Presented Media name", "Eye movement type"]]
    rows[0] += ["Eye movement type index", *names[1:]]
    blank = [""] * (len(names) - 2)
    for subject, session in sessions(trials):
        index = itertools.count(1)
        for _, onset, trial in session:
            samples = [(-1, "", "Instructions", "Fixation", next(index), 500, *blank)]
            samples += [(0, "", trial.image, "Saccade", 1, 30, *blank)]
            for look in trial.looks:
                values = [f"{value}".replace(".", ",") for value in cells(trial, look)]
                fixation = ["Fixation", next(index), ms(look.duration), *values]
                samples += [
                    (look.start, "", trial.image, *fixation),
                    (look.start + look.duration / 3, "MouseEvent", "", *fixation),
                    (look.start + look.duration / 2, "", trial.image, *fixation),
                ]
            rows += [[round((onset + t) * per_second), subject, *rest] for t, *rest in samples]
    return [save(folder / "Project Data Export.tsv", rows, encoding="utf-8-sig")]


def pro_lab(folder, trials):
    """Microseconds that are not named, and the placement in its own columns."""
    names = ["Recording timestamp", "Gaze event duration", "Fixation point X", "Fixation point Y"]
    names += [f"Presented Media position {axis} (DACSpx)" for axis in "XY"]
    names += ["Presented Media width", "Presented Media height"]
    return _pro_lab(folder, trials, names, lambda trial, look: (*look[:2], *trial.box), 1e6), []


def pro_lab_with_units(folder, trials):
    names = ["Recording timestamp [μs]", "Eye movement event duration [ms]"]
    names += [f"Fixation point {axis} [DACS px]" for axis in "XY"]
    return _pro_lab(folder, trials, names, lambda _, look: look[:2], 1e6), FIT


def pro_lab_on_media(folder, trials):
    """Milliseconds that are not named."""
    names = ["Recording timestamp", "Gaze event duration"]
    names += [f"Fixation point {axis} (MCSnorm)" for axis in "XY"]

    def cells(_, look):
        return look.fractions if look.on_image else ("", "")

    return _pro_lab(folder, trials, names, cells, 1e3), []


def studio(folder, trials):
    paths = []
    header = "FixationIndex Timestamp FixationDuration MappedFixationPointX MappedFixationPointY "
    for n, trial in enumerate(trials):
        rows = [["Data properties:"], [], [f"Subject: {trial.subject}"]]
        rows += [["Screen resolution: 1920 x 1080"], ["Coordinate unit: Pixels"], []]
        rows.append(header.split(" "))
        for i, (x, y, start, duration, *_) in enumerate(trial.looks):
            rows.append([i, ms(start), ms(duration), f"{x:.1f}", f"{y:.1f}", ""])
        paths.append(save(folder / f"Rec{n}-{trial.image[:-4]}-Fixation-Data.tsv", rows))
    return paths, ["--placement", "fit"]


def gazepoint(folder, trials):
    """A row for each sample, in which the fixation so far grows."""
    paths = []
    for subject, session in sessions(trials):
        rows = [["MEDIA_ID", "MEDIA_NAME", *(f"FPOG{c}" for c in [*"XYSD", "ID", "V"]), ""]]
        for n, _, trial in session:
            for i, (x, y, start, duration, *_) in enumerate(trial.looks):
                for drift, share, valid in ((0.01, 0.5, 1), (0, 1, 1), (0.2, 1.1, 0)):
                    numbers = x / WIDTH + drift, y / HEIGHT, start, duration * share
                    rows.append([n, trial.image, *(f"{v:.5f}" for v in numbers), i, valid, ""])
        paths.append(save(folder / f"{subject}_all_gaze.csv", rows, ","))
    return paths, FIT


def pupil_core(folder, trials):
    """The surface is the screen."""
    paths = []
    for subject, session in sessions(trials):
        for _, onset, trial in session:
            rows = [["fixation_id", "start_timestamp", "duration", "norm_pos_x", "norm_pos_y"]]
            rows[0].append("on_surf")
            for i, (x, y, start, duration, *_) in enumerate(trial.looks):
                on = 0 <= x <= WIDTH and 0 <= y <= HEIGHT
                for shake in (-0.01, 0.01):
                    position = x / WIDTH + shake, 1 - y / HEIGHT
                    rows.append([i, 8000 + onset + start, duration * 1000, *position, on])
            name = f"exports/000/surfaces/fixations_on_surface_{trial.image[:-4]}.csv"
            paths.append(save(folder / subject / name, rows, ","))
    return paths, FIT


def _pupil_cloud(folder, trials, names, cells):
    rows = [["section id", "fixation id", "start timestamp [ns]", "duration [ms]", *names]]
    sections = [["section id", "wearer name", "start event name", "section start time [ns]"]]
    for n, trial in enumerate(trials):
        onset = 1_700_000_000_123_456_789 + n * 10**10
        sections.append([f"s-{n}", trial.subject, trial.image, onset])
        for i, look in enumerate(trial.looks):
            start = onset + ms(look.start) * 10**6
            rows.append([f"s-{n}", i, start, ms(look.duration), *cells(trial, look)])
    save(folder / "sections.csv", sections, ",")
    return [save(folder / "fixations.csv", rows, ",")], ["--image-column", "start event name"]


def marker_mapper(folder, trials):
    names = ["fixation detected on surface", *(f"fixation {axis} [normalized]" for axis in "xy")]
    paths, options = _pupil_cloud(
        folder, trials, names, lambda _, look: ("true", look.x / WIDTH, look.y / HEIGHT)
    )
    return paths, [*options, *FIT]


def reference_image_mapper(folder, trials):
    """The reference image is a picture of the screen."""
    names = ["fixation detected in reference image", "fixation x [px]", "fixation y [px]"]
    paths, options = _pupil_cloud(folder, trials, names, lambda _, look: (True, *look[:2]))
    Image.new("1", (WIDTH, HEIGHT)).save(folder / "reference_image.png")
    return paths, [*options, "--placement", "fit"]


def begaze_events(folder, trials):
    paths, start = [], ["Event Type", "Trial", "Number", "Start"]
    for subject, session in sessions(trials):
        rows = [["[BeGaze]"], ["Subject:", subject], [], ["Table Header for Fixations:"]]
        rows += [[*start, "End", "Duration", "Location X", "Location Y", "Plane"], []]
        rows += [["Table Header for User Events:"], [*start, "Description"], []]
        for n, onset, trial in session:
            t = 167_000_000_000 + onset * 10**6
            rows.append(["UserEvent", n, 1, t, f"# Message: {trial.image}"])
            rows.append(["UserEvent", n, 2, t + 1, "# Message: UE-mouseclick left x=9 y=4"])
            for i, (x, y, begin, duration, *_) in enumerate(trial.looks):
                times = [t + ms(begin) * 1000, t + ms(begin + duration) * 1000, ms(duration) * 1000]
                rows.append(["Fixation L", n, i, *times, f"{x:.2f}", f"{y:.2f}", -1])
                rows.append(["Fixation R", n, i, *times, f"{x + 30:.2f}", f"{y:.2f}", -1])
                rows.append(["Saccade L", n, i, *times, *[1.5] * 11])
        paths.append(save(folder / f"Run{len(paths)} Events.txt", rows))
    return paths, FIT


def begaze_statistics(folder, trials):
    rows = [["Trial", "Stimulus", "Participant", "Category", "Eye L/R"]]
    rows[0] += ["Event Start Trial Time [ms]", "Event Duration [ms]"]
    rows[0] += [f"Fixation Position {axis} [px]" for axis in "XY"]
    for subject, session in sessions(trials):
        for n, _, trial in session:
            key = [f"Trial{n:03}", trial.image, subject]
            for x, y, start, duration, *_ in trial.looks:
                times = ms(start), ms(duration)
                rows.append([*key, "Fixation", "Right", *times, f"{x + 30:.1f}", f"{y:.1f}"])
                rows.append([*key, "Fixation", "Left", *times, f"{x:.1f}", f"{y:.1f}"])
                rows.append([*key, "Blink", "Left", *times, "-", "-"])
    return [save(folder / "Event Statistics - Single.txt", rows)], FIT


def own_script(folder, trials):
    """As from PsychoPy: the origin is in the middle, and y runs upwards."""
    rows = [["who", "what", "gx", "gy", "from", "to"]]
    for trial in trials:
        for x, y, start, duration, *_ in trial.looks:
            position = x - WIDTH / 2, HEIGHT / 2 - y
            rows.append([*trial[:2], *position, ms(start), ms(start + duration)])
    columns = ["subject=who", "image=what", "x=gx", "y=gy", "start=from", "end=to"]
    return [save(folder / "gaze.csv", rows, ";")], [*FIT, "--origin=center", "--columns", *columns]


WITH_ONSETS = [data_viewer, asc, pro_lab, pro_lab_with_units, pro_lab_on_media, studio, gazepoint]
WITH_ONSETS += [begaze_events, begaze_statistics, own_script, marker_mapper, reference_image_mapper]
WITHOUT_ONSETS = [pupil_core]
