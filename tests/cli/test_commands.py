import re
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from typer.testing import CliRunner

from bmcad.admin.users import log_in
from bmcad.cli import app, demo
from bmcad.config import Config, load_config
from bmcad.errors import BmcadError
from bmcad.imaging.nifti import read_nifti, write_nifti
from bmcad.simulation.head import scan
from bmcad.simulation.pacs import free_port
from tests.support.known import KnownPatient
from tests.support.needs import program, run
from tests.support.node import BMCAD, NodeProcess, destination
from tests.support.scans import LARGE, NEW, conclusion, exam, head, save, volume

ROOT = Path(__file__).parents[2]


def bmcad(*arguments):
    done = run(*BMCAD, *arguments)
    assert "Traceback" not in done.output
    return done


def test_demo(tmp_path):
    done = bmcad("demo", "--out", tmp_path)
    assert "Baseline: 2 enhancing lesions" in done.stdout
    assert "New lesion 3." in done.stdout
    assert "PD" in conclusion(pydicom.dcmread(tmp_path / "follow-up-sr.dcm"))
    assert (tmp_path / "summary.png").exists()


@pytest.mark.parametrize("skull", [True, False])
def test_segment_labels_each_lesion_on_the_images_grid(tmp_path, skull):
    image = volume((LARGE, NEW), plane="sagittal") if skull else scan(head(1, skull=False), [LARGE, NEW])
    write_nifti(image, tmp_path / "in.nii")
    assert bmcad("segment", tmp_path / "in.nii", "--out", tmp_path / "mask.nii.gz").returncode == 0
    mask = read_nifti(tmp_path / "mask.nii.gz")
    assert mask.grid.matches(image.grid)
    assert mask.voxels.max() == 2
    for label, lesion in enumerate((LARGE, NEW), 1):
        assert np.abs(mask.grid.to_lps(np.argwhere(mask.voxels == label).mean(0)) - lesion.centre_lps_mm).max() < 1


def test_bad_input_names_its_cause(tmp_path):
    (tmp_path / "notes.txt").write_text("not DICOM")
    (tmp_path / "bad.zip").write_text("not a zip")
    out = ("--out", tmp_path / "out.nii")
    for arguments, message in [
        (("analyze", tmp_path / "notes.txt", *out), "none of its 1 files is a DICOM image"),
        (("analyze", tmp_path / "bad.zip", *out), "not a readable zip"),
        (("analyze", tmp_path / "absent", *out), "does not exist"),
        (("segment", tmp_path / "notes.txt", *out), "not a readable NIfTI"),
        (("train", tmp_path, "--recipe", "best", *out), "no recipe 'best'"),
        (("evaluate", tmp_path), "holds no labelled scans"),
    ]:
        with pytest.raises(BmcadError, match=message):
            CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    done = bmcad("status", "--config", tmp_path / "absent.toml")
    assert (done.returncode, "cannot be read" in done.stderr) == (1, True), done.output


def test_a_study_with_no_usable_series_is_skipped_and_inspect_says_why(tmp_path):
    images = exam(SeriesDescription="AX T2", RepetitionTime=None, EchoTime=None)[:3]
    save(images, tmp_path / "in")
    done = bmcad("analyze", tmp_path / "in", "--out", tmp_path / "out")
    assert (done.returncode, "another sequence" in done.stdout) == (1, True)
    assert [path.name for path in (tmp_path / "out").glob("2*/*")] == ["result.json"]
    save(exam(LARGE, SeriesNumber=6, StudyInstanceUID=images[0].StudyInstanceUID), tmp_path / "in")
    listed = bmcad("inspect", tmp_path / "in").stdout
    assert re.search(
        r"AX T2 +3 +not usable +its description names another sequence\n6 +T1 MPRAGE POST +\d+ +CHOSEN", listed
    )


def test_no_account_is_made_or_demoted_by_accident(store, tmp_path):
    (tmp_path / "a.toml").write_text('[node]\ndata_dir = "data"')

    def users(*arguments, password="a long enough password"):
        return CliRunner().invoke(app, ["users", *arguments, "--config", tmp_path / "a.toml"], input=password)

    assert users("add", "bob", "--role", "admin").exit_code == 0
    for command in ("add", "reset"):
        assert "as admin" in users(command, "Bob", password=f"a password by {command}").output
        assert log_in(store, "bob", f"a password by {command}", minutes=1)
        assert "there is no user 'bbo'" in str(users(command, "bbo").exception)
    assert users("list").output.split() == ["Name", "Role", "bob", "admin"]


def test_the_demo_waits_for_as_long_as_the_node_works(store, monkeypatch):
    def an_hour_passes(_):
        hours.append(1)
        if len(hours) == 5:
            patient.report()

    patient, hours = KnownPatient(store, Config()), []
    patient.add(0)
    monkeypatch.setattr(demo.time, "sleep", an_hour_passes)
    demo.wait_while_working(store, Config())
    assert len(hours) == 5


def test_check_names_what_is_wrong(tmp_path):
    done = NodeProcess(tmp_path, destination(free_port()) + '[analysis]\nmodel = "best"\n').command("check")
    assert done.returncode == 1
    assert "FAIL  model: there is no model 'best'" in done.stdout
    assert "FAIL  destination pacs" in done.stdout


def test_status_and_the_daemon_do_not_import_torch():
    modules = "bmcad.cli, bmcad.admin.status, bmcad.review.draft, bmcad.service.daemon, bmcad.console.app"
    modules += ", bmcad.batch.amending"
    assert run(sys.executable, "-c", f"import sys, {modules}; print('torch' in sys.modules)").stdout == "False\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[node]\nquiet_second = 1", "node.quiet_second is not a setting; did you mean quiet_seconds?"),
        ("[nodes]\nport = 1", "did you mean node?"),
        ("ae_title = 'A'", "it belongs under [node]"),
        ("[response]\ngrowth = 1", "did you mean growth_mm?"),
        ("[response]\ngrowth_mm = -1", "response.growth_mm is -1"),
        (destination(70000), "destinations[0].port is 70000; a port is 1 to 65535"),
        (destination(1) * 2, "the same name"),
        ("[destinations]\nname = 'a'", "double brackets"),
        ("[[destinations]]\nname = 'a'\nhost = 'b'", "give ae_title, host and port"),
        ("[node]\nae_title = 'SEVENTEEN-LETTERS'", "1 to 16"),
        ("[node]\nae_title = BMCAD", "not valid TOML"),
        ("[console]\nhost = '0.0.0.0'\nport = 80", "off loopback the console needs"),
        ("[[destinations]]\nname = 'a'\nurl = 'http://127.0.0.1'\ntls = {ca = 'a.pem'}", "tls needs an https url"),
        ("[node.tls]\ncertificate = 'a.pem'", "the ca that signed"),
    ],
)
def test_a_wrong_config_names_the_key_and_the_fix(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(BmcadError, match=re.escape(message)):
        load_config(tmp_path / "a.toml")


def test_a_config_as_notepad_saves_it_and_people_type_it(tmp_path):
    (tmp_path / "a.toml").write_bytes(
        b'\xef\xbb\xbf[node]\r\nport = "104"\r\nallowed_callers = "A, B "\r\ndata_dir = "here"\r\n'
    )
    node = load_config(tmp_path / "a.toml").node
    assert (node.port, node.allowed_callers, node.data_dir) == (104, ("A", "B"), tmp_path / "here")


def test_the_example_config_loads_and_its_comments_hold_the_defaults(tmp_path):
    example = (ROOT / "config.example.toml").read_text()
    (tmp_path / "a.toml").write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", example))
    plain, full = load_config(ROOT / "config.example.toml"), load_config(tmp_path / "a.toml")
    assert (full.response, full.analysis) == (Config().response, Config().analysis)
    assert full.node.model_copy(update={"tls": None}) == plain.node


def test_the_unit_is_valid_and_hardened(tmp_path):
    analyze, unit = program("systemd-analyze", "systemd"), tmp_path / "bmcad.service"
    unit.write_text(
        (ROOT / "deploy/bmcad.service").read_text().replace("/opt/bmcad/bin", str(Path(sys.executable).parent))
    )
    for drop_in in ("", (ROOT / "deploy/gpu.conf").read_text()):
        unit.write_text(unit.read_text() + drop_in)
        verified = run(analyze, "verify", "--recursive-errors=no", unit)
        assert (verified.returncode, verified.output) == (0, "")
        scored = run(analyze, "security", "--offline=true", "--threshold=25", unit)
        print(scored.stdout.splitlines()[-1])
        assert scored.returncode == 0


def test_send_prints_each_decision_of_the_draft_whoever_made_it(store, patient_with_a_report, tmp_path):
    patient_with_a_report.decide(lambda reader: reader.reject(2, "a vessel"), send=False)
    (tmp_path / "a.toml").write_text(f'[node]\ndata_dir = "{store.folder}"\n')
    done = CliRunner().invoke(app, ["decide", "send", "KNOWN-1", "--config", str(tmp_path / "a.toml")])
    assert done.stdout.startswith("Lesion 2 is not a lesion, in any exam: a vessel (reader)\nSent 1 decision.")
