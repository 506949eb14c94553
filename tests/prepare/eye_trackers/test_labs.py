"""Exports as labs have them, with values worked by hand."""

import gzip

import openpyxl
import pytest
from PIL import Image

FIT = "--screen 1920x1080 --placement fit"
VIEWER = (
    "RECORDING_SESSION_LABEL,TRIAL_INDEX,image,CURRENT_FIX_X,CURRENT_FIX_Y,CURRENT_FIX_DURATION\n"
)
TOBII = (
    "Participant name,Recording timestamp [ms],Presented Stimulus name,Eye movement type,"
    "Eye movement type index,Gaze event duration,Fixation point X,Fixation point Y\n"
)
GAZEPOINT = "MEDIA_NAME,FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV,\na.png,0.5,0.25,0.1,0.2,1,1\n"
SURFACE = (
    "fixation_id,start_timestamp,duration,norm_pos_x,norm_pos_y,on_surf\n1,900,200,.1,.2,True\n"
)
CLOUD = "start timestamp [ns],duration [ms],fixation x [px],fixation y [px]"


def test_every_row_is_accounted_for(lab, tmp_path):
    rows = {
        "1,1,a,240,0,100": "",
        "1,1,a,100,500,200": "fixation off the image",
        "1,1,a,.,.,300": "missing x, y, start or duration",
        "1,1,a,960,540,400": "",
        "1,2,cross.png,960,540,100": "stimulus matches no single image",
        "1,3,a,960,540,100": "repeated showing",
        "01,1,a,960,540,100": "subject has no description",
        "12,1,C:\\stimuli\\B.bmp,960,540,100": "trial has no usable description",
        "12,2,a,960,540,31000": "duration over 30 seconds",
        "12,2,a,96": "last line is cut off",
    }
    found = lab(VIEWER + "\n".join(rows))
    assert found == {("1", "a.png"): [[0, 0, 0, 0.1], [0.5, 0.5, 0.6, 0.4]]}
    assert lab.faults == [(n, reason) for n, reason in enumerate(rows.values(), 2) if reason]
    assert "laid end to end" in lab.err
    assert "export.csv,3,fixation off the image" in (tmp_path / "out/excluded.csv").read_text()
    page = (tmp_path / "out/overlays.html").read_text()
    assert '<circle cx="200" cy="150"' in page and "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("options", "image", "position"),
    [
        (FIT, "a", [1 / 3, 0.25]),
        (FIT, "b", [165 / 810, 0.25]),
        ("--screen 1920x1080 --placement stretch", "a", [0.375, 0.25]),
        ("--screen 1920x1080 --placement center", "a", [0.2, 0.05]),
        ("--placement 700,200,100,140", "a", [0.2, 0.5]),
        ("--placement image", "a", [0.9, 0.45]),
        (FIT + " --origin bottom-left", "a", [1 / 3, 0.75]),
    ],
)
def test_placements(lab, options, image, position):
    [[fixation]] = lab(VIEWER + f"1,1,{image},720,270,200\n", options).values()
    assert fixation[:2] == pytest.approx(position, abs=1e-4)


def test_a_tobii_fixation_belongs_to_the_picture_on_which_it_began(lab):
    rows = ["1,900,cross,Fixation,1,300,960,540", "1,1000,a,Fixation,1,300,960,540"]
    rows += ["1,1200,a,Saccade,1,50,,", *(f"1,{t},a,Fixation,2,80,600,270" for t in (1250, 1290))]
    assert lab(TOBII + "\n".join(rows)) == {("1", "a.png"): [[0.25, 0.25, 0.25, 0.08]]}
    assert lab.faults == [(2, "stimulus matches no single image")]


def test_a_workbook(lab):
    book = openpyxl.Workbook()
    for row in (["Pilot"], VIEWER.strip().split(","), [12, 1, "a.png", 600, 270, 80]):
        book.active.append(row)
    book.save("report.xlsx")
    assert lab(None, name="report.xlsx") == {("12", "a.png"): [[0.25, 0.25, 0, 0.08]]}


EFIX = "EFIX L {0} 0 200 960.0 270.0 99|EFIX R {0} 0 210 600.0 270.0 99"
ASC = {
    "a variable after the recording": (
        "MSG 1 TRIALID 1|START 1000|FIX|END 2000|MSG 2001 !V TRIAL_VAR pic a.png",
        "--image-column pic",
    ),
    "a variable before the recording": (
        "MSG 1 !V TRIAL_VAR pic a.png|START 1000|FIX|END 2000|MSG 2001 !V TRIAL_VAR pic b.jpg|"
        "START 3000|END 4000",
        "--image-column pic",
    ),
    "a variable, with the onset from the picture's loading": (
        "MSG 1 TRIALID 1|START 9|" + EFIX.format(500) + "|MSG 1000 !V IMGLOAD FILL ../x/A.bmp|FIX|"
        "END 2000|MSG 2001 !V TRIAL_VAR pic a.png",
        "--image-column pic",
    ),
    "a message at the onset": (
        "START 500|MSG 1000 ONSET a.png|FIX|END 2000",
        "--image-column onset",
    ),
    "the trial's id": ("MSG 1 TRIALID a|START 1000|FIX|END 2000", "--image-column TRIALID"),
    "loaded before the recording": (
        "MSG 1 !V IMGLOAD FILL b.jpg|START 2|END 3|MSG 4 !V IMGLOAD FILL a.png|START 1000|FIX",
        "",
    ),
    "loaded after the recording": (
        "MSG 1 TRIALID 1|START 1000|FIX|END 2000|MSG 2001 !V IMGLOAD FILL a.png|"
        "MSG 2002 TRIAL_RESULT 0|MSG 2003 TRIALID 2|MSG 2004 !V IMGLOAD FILL b.jpg",
        "",
    ),
    "loaded before the trial's id": (
        "MSG 1 !V IMGLOAD FILL b.jpg|MSG 2 TRIALID 1|START 3|END 4|MSG 5 !V IMGLOAD FILL a.png|"
        "MSG 6 TRIALID 2|START 1000|FIX|END 2000|MSG 2001 !V IMGLOAD FILL b.jpg",
        "",
    ),
    "a cross drawn over it": (
        "START 9|MSG 1000 !V IMGLOAD FILL a.png|MSG 1001 !V IMGLOAD CENTER cross.png 9 9|FIX",
        "",
    ),
    "a cleared screen": (
        "START 9|MSG 1000 !V IMGLOAD FILL a.png|FIX|MSG 1400 !V CLEAR 0 0 0|" + EFIX.format(1500),
        "",
    ),
}


@pytest.mark.parametrize("case", ASC)
def test_the_ways_that_asc_files_name_a_picture(lab, case):
    text, options = ASC[case]
    text = text.replace("|FIX", "|" + EFIX.format(1100)).replace("|", "\n") + "\n"
    data = "MSG 0 más\n".encode() + "MSG 0 más\n".encode("cp1252") + text.encode()
    found = lab(data, f"{FIT} {options}", name="12_block_1.asc")
    assert found == {("12", "a.png"): [[0.5, 0.25, 0.1, 0.2]]}


def test_the_eye_can_be_chosen(lab):
    text = ("START 1000|" + EFIX.format(1100) + "|").replace("|", "\n")
    found = lab(text, FIT + " --eye right --subject 1 --image a")
    assert (found, lab.faults) == (
        {("1", "a.png"): [[0.25, 0.25, 0.1, 0.21]]},
        [(2, "the other eye")],
    )


def test_a_file_of_someone_without_descriptions_is_excluded(lab, tmp_path):
    (tmp_path / "7_take_1.csv").write_text(GAZEPOINT)
    found = lab(GAZEPOINT.strip(), FIT + " --fixations 7_take_1.csv", name="User 12_fixations.csv")
    assert found == {("12", "a.png"): [[0.5, 0.25, 0.1, 0.2]]}
    assert lab.faults == [(2, "subject has no description")]
    assert "without fixations: 1 on a.png, 1 on set/b.jpg." in lab.err
    assert "no fixations at all of 1." in lab.err


def test_pupil_positions_on_the_picture_itself(lab):
    found = lab(SURFACE, "--subject 1", name="fixations_on_surface_a.csv")
    assert found == {("1", "a.png"): [[0.1, 0.8, 0, 0.2]]}
    text = CLOUD + ",fixation detected in reference image\n1700000000000000000,200,80,120,true\n"
    found = lab(text, "--subject 12 --image a")
    assert found["12", "a.png"] == [[0.1, 0.2, 0, 0.2]]


def test_a_reference_image_may_be_a_smaller_copy_of_the_screen(lab):
    Image.new("RGB", (960, 540)).save("reference_image.jpeg")
    text = CLOUD + ",fixation detected in reference image\n5,200,300,135,true\n"
    assert lab(text, FIT + " --subject 1 --image a") == {("1", "a.png"): [[0.25, 0.25, 0, 0.2]]}


def test_the_only_described_picture_is_taken_with_a_note(lab, tmp_path):
    (tmp_path / "said.csv").write_text("subject,image,description\n1,a,One.\n")
    assert list(lab("subject,x,y,duration\n1,960,540,200\n")) == [("1", "a.png")]
    assert "all fixations were put on a.png" in lab.err


def test_small_pixels_need_their_unit(lab):
    text = "subject,image,x,y,duration\n" + "".join(f"1,a,{n},60,200\n" for n in (20, 40, 80))
    assert lab.run(text, "--placement image") == 2
    assert "may be percentages" in lab.err
    found = lab(text.replace("x,y", "x_px,y_px"), "--placement image")
    assert found["1", "a.png"][2][:2] == [0.1, 0.1]


@pytest.mark.parametrize(("recording", "subject"), [("1", "1"), ("9f-3c", "12")])
def test_a_pupil_recording_may_be_named_after_its_subject(lab, recording, subject):
    text = (
        f"recording id,{CLOUD},fixation detected in reference image\n{recording},5,200,8,6,true\n"
    )
    assert list(lab(text, "", name="12_a.csv")) == [(subject, "a.png")]


def test_other_tables_may_mix_units_and_repeat_rows(lab):
    rows = [f"1,a,{n},0.5,0.{n},{n}.{i},250" for n in (1, 2) for i in range(3)]
    text = "subject,image,n,x,y,start,duration\n" + "\n".join(rows)
    found = lab(text, "--placement image --columns id=n")
    assert found == {("1", "a.png"): [[0.5, 0.1, 1, 0.25], [0.5, 0.2, 2, 0.25]]}


def at(*positions):
    return VIEWER + "".join(f"1,1,a,{position},200\n" for position in positions)


ONE = VIEWER + "1,1,a,960,540,200\n"
REFUSALS = [
    (ONE, "--screen 1920x1080", "Give --placement"),
    (ONE, "--placement fit", "--screen 1920x1080"),
    (ONE, "--placement 0,0,10,10", "row 2: fixation off the image"),
    (ONE, FIT + " --image-column imag", "Did you mean 'image'"),
    (ONE.replace("image", "pic"), FIT, "--image-column NAME (perhaps pic)"),
    (ONE + "1,2,b,9,9,200\n", FIT + " --image a", "--image is for exports with one"),
    (ONE.replace("_DURATION", "_PUPIL"), FIT, "no column of durations"),
    (ONE.replace("200", "0.2"), FIT, "they look like s"),
    (ONE + '1,1,a,"1,204",540,200\n', FIT, "row 3: current_fix_x is 1,204"),
    (VIEWER + "1,1,a,0.5,0.5,200\n" * 3, FIT, "look like fractions"),
    (VIEWER, FIT, "marked as a fixation"),
    (GAZEPOINT, FIT, "--subject"),
    (SURFACE, "--subject 1 --image a", "or image if positions"),
    (SURFACE, FIT + " --subject 1", "nor its path names a picture"),
    (SURFACE + "2,901,200,.3,.3,True\n3,902,200,2,2,False\n", FIT, "The described subjects are"),
    (ONE, "--out gs://bucket/lab", "gs://bucket/lab is not on this machine"),
    (ONE, "--screen 1920 --placement fit", "such as 1920x1080"),
    (ONE, "--placement 0,0,0,5", "or a rectangle"),
    (ONE, FIT + " --columns who=a", "Unknown role"),
    (ONE, FIT + " --onset-message go", "are for ASC files"),
    (at("-300,100", "200,-50", "-10,-10", "400,300"), FIT, "say --origin center"),
    (at("1500,500", "1300,900", "900,500"), "--screen 1280x720 --placement fit", "check --screen"),
    (at("300,500", "1500,500", "900,500"), "--screen 1920x1080 --placement center", "2 of 3"),
    (
        at(*(f"{x},400" for x in (500, 600, 700, 800, 1300, 1400, 1500))),
        "--screen 1280x720 --placement stretch",
        "The screen was 1280x720",
    ),
    (ONE + "012,1,a,960,540,200\n", FIT, "there are fixations of 012"),
    (
        "MSG 1 GAZE_COORDS 0 0 1279 1023\nSTART 2\nEFIX L 9 0 200 9 9 9\n",
        FIT + " --subject 1 --image a",
        "says 1280x1024",
    ),
    (
        "START 2\nMSG 3 !V IMGLOAD CENTER a.png 960 540 800 600\nEFIX L 9 0 200 960 540 9\n",
        FIT + " --subject 1",
        "puts a.png at 560,240,800,600",
    ),
    (ONE, FIT + " --fixations images", "images is a folder"),
    (SURFACE.replace("900", "1.7E+18"), FIT, "a spreadsheet has cut its digits"),
    (SURFACE.replace("on_surf", "confidence"), FIT, "scene camera"),
    (CLOUD + "\n1,200,3,4\n", FIT, "scene camera"),
    ("a,b,c\n1,2,3\n", FIT, "--columns x=NAME"),
    ("x,y,duration\n" + "900,500,200\n" * 30, FIT, "--columns id=NAME"),
    (b"SR_RESEARCH_1000FILE\n\0\1", FIT, "edf2asc"),
    (b"\xd0\xcf\x11\xe0\0\0", FIT, "old or password-protected Excel"),
]


@pytest.mark.parametrize(("text", "options", "message"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_what_cannot_be_known_is_asked_for(lab, tmp_path, text, options, message):
    assert lab.run(text, options) == 2
    assert message in lab.err and not (tmp_path / "out").exists()


def test_tobii_studio_with_a_row_for_each_sample(lab):
    text = (
        "ParticipantName,MediaName,RecordingTimestamp,GazeEventType,GazeEventDuration,"
        "FixationIndex,FixationPointX (MCSpx),FixationPointY (MCSpx)\n1,a.png,9000,Saccade,40,,,\n"
    ) + "".join(f"1,a.png,{time},Fixation,80,1,200,300\n" for time in (9040, 9080))
    assert lab(text, "--placement image") == {("1", "a.png"): [[0.25, 0.5, 0.04, 0.08]]}
    enlarged = {("1", "a.png"): [[0.1389, 0.2778, 0.04, 0.08]]}  # Of 1440×1080.
    assert lab(text) == enlarged
    header, *rows = text.splitlines()
    header += ",MediaPosX (ADCSpx),MediaPosY (ADCSpx),MediaWidth,MediaHeight\n"
    assert lab(header + "".join(f"{row},240,0,1440,1080\n" for row in rows), "") == enlarged


def test_ids_that_differ_in_case_are_joined_only_where_one_fits(lab, tmp_path):
    said = tmp_path / "said.csv"
    said.write_text("subject,image,description\nAnn,a,One.\n")
    assert list(lab(VIEWER + "ANN,1,a,960,540,200\n")) == [("Ann", "a.png")]
    said.write_text("subject,image,description\nAnn,a,One.\nann,set/b,Two.\n")
    assert lab.run(None, FIT + " --out other") == 2
    assert "ANN fits Ann and ann" in lab.err
    assert lab.run(VIEWER + "Ann,1,a,960,540,200\nAnn,2,b,960,540,200\n", FIT + " --out other") == 2
    assert "ann has descriptions but no fixations" in lab.err


def test_a_compressed_export_is_named_like_a_plain_one(lab):
    text = ("START 1000|" + EFIX.format(1100) + "|").replace("|", "\n")
    found = lab(gzip.compress(text.encode()), name="12_a.asc.gz")
    assert found == {("12", "a.png"): [[0.5, 0.25, 0.1, 0.2]]}


def test_each_fixation_is_counted_once(lab):
    found = lab(GAZEPOINT + "a.png,0.6,0.25,0.1,0.2,1,0\na.png,0,0,0.5,0.1,2,0\n", name="1.csv")
    assert found == {("1", "a.png"): [[0.5, 0.25, 0.1, 0.2]]}
    assert lab.faults == [(4, "marked as invalid")] and "Read 2 fixations" in lab.err
    text = SURFACE + "1,900,200,1.1,.2,False\n"
    assert lab(text, "--out b", name="1_a.csv") and not lab.faults
    assert "Read 1 fixation " in lab.err
    rows = [
        "1,0,a,Fixation,1,80,600,270",
        "1,20,a,EyesNotFound,1,20,,",
        "1,40,a,Fixation,1,80,600,270",
    ]
    assert lab.run(TOBII + "\n".join(rows), FIT + " --out c") == 0
    assert "Read 1 fixation " in lab.err


@pytest.mark.parametrize(
    "name", ["start_time_ms", "Onset", "fix_start", "t_start", "Start (msec)", "FixationStartTime"]
)
def test_start_times_are_found_under_their_usual_names(lab, name):
    found = lab(
        f"{name},duration_ms,x_px,y_px\n400,300,960,540\n1100,200,600,270\n", name="1_a.csv"
    )
    assert found == {("1", "a.png"): [[0.5, 0.5, 0.4, 0.3], [0.25, 0.25, 1.1, 0.2]]}


def test_start_times_are_not_made_up_beside_a_column_that_may_hold_them(lab):
    text = "time,reaction time,duration,x,y\n400,900,300,960,540\n1100,900,200,600,270\n"
    assert lab.run(text, name="1_a.csv") == 2
    assert "'start=time'" in lab.err
    found = lab(text, FIT + " --columns start=none", name="1_a.csv")
    assert [row[2] for row in found["1", "a.png"]] == [0, 0.3]


def test_saccades_in_any_table_are_not_fixations(lab):
    text = "kind,start,duration,x,y\nFixation,0,300,960,540\nSaccade,300,40,700,400\n"
    assert lab(text, name="1_a.csv") == {("1", "a.png"): [[0.5, 0.5, 0, 0.3]]}


def test_begaze_may_call_a_fixation_a_visual_intake(lab):
    text = (
        "Stimulus,Participant,Category,Event Start Trial Time [ms],Event Duration [ms],"
        "Visual Intake Position X [px],Visual Intake Position Y [px]\n"
        "a.png,1,Visual Intake,20,180,600,270\na.png,1,Saccade,200,30,-,-\n"
    )
    assert lab.run(text.replace("a.png", "1-2-recording.avi")) == 2
    assert "scene camera" in lab.err
    assert lab(text) == {("1", "a.png"): [[0.25, 0.25, 0.02, 0.18]]}


def test_tobii_metrics_are_on_the_media_with_a_row_for_each_area_hit(lab):
    text = (
        "Participant,Interval,Media,Event_type,EventIndex,Start,Stop,Duration,AOI,"
        "FixationPointX,FixationPointY\n"
        "1,1,a.png,Fixation,1,30,210,180,dog,0.1,0.6\n1,1,a.png,Fixation,1,30,210,180,head,0.1,0.6\n"
        "1,1,a.png,Saccade,1,210,240,30,,,\n1,2,a.png,Fixation,7,900,1000,100,,0.9,0.9\n"
    )
    assert lab(text) == {("1", "a.png"): [[0.1, 0.6, 0.03, 0.18]]}
    assert lab.faults == [(5, "repeated showing")]


def test_tobii_glasses_are_read_on_their_snapshots_and_never_in_the_video(lab):
    header = ["Recording timestamp", "Sensor", "Participant name", "Gaze event duration"]
    header += ["Fixation point X", "Fixation point Y"]
    header += [f"Mapped fixation {axis} [{name}]" for name in "ab" for axis in "XY"]
    looks = ["80,120,,"] * 10 + [",,,"] * 2 + [",,300,200"] * 5 + ["400,300,,"] * 8
    rows = [header] + [
        f"{7_000_000 + n * 20_000 + delay},{sensor},1,999,950,550,{look}".split(",")
        for n, look in enumerate(looks)
        for delay, sensor in ((0, "Eye Tracker"), (3000, "Gyroscope"))
    ]
    assert lab.run("\n".join(",".join(row[:6]) for row in rows)) == 2
    assert "scene camera" in lab.err
    assert lab("\n".join(map(",".join, rows))) == {
        ("1", "a.png"): [[0.1, 0.2, 0, 0.2], [0.5, 0.5, 0.34, 0.16]],
        ("1", "set/b.jpg"): [[0.5, 0.25, 0, 0.1]],
    }


def test_the_page_states_the_screen_and_draws_what_missed_the_picture(lab, tmp_path):
    (tmp_path / "export.csv").write_text(at("960,540", "600,270", "96,540"))
    lab(None, name=str(tmp_path / "export.csv"))
    page = (tmp_path / "out/overlays.html").read_text()
    assert "The screen was 1920x1080, according to --screen. Pictures were shown as large" in page
    assert 'class="missed" d="M-44 146l' in page  # A cross around (-0.1, 0.5) of 400 by 300.
    assert 'type="checkbox" aria-label="Enlarge 1 on a.png"' in page and "<script" not in page
    for file in (tmp_path / "out").glob("*.*"):
        assert str(tmp_path) not in file.read_text()


def test_a_trial_is_one_however_its_label_is_spaced(lab):
    found = lab(VIEWER + "1,run\xa01,a,960,540,200\n1,run 1,a,600,270,200\n")
    assert len(found["1", "a.png"]) == 2
