import pytest


@pytest.mark.parametrize("name", ["STALL__AFTR", "JOBS__NIGHTLY__CRN"])
def test_a_mistake_in_a_variable_is_not_laid_at_the_files_door_alone(desk, name):
    (desk.home / ".env").write_text(f"NIGHTDESK_{name}=5m\n")
    assert "or a NIGHTDESK_ variable over it" in desk.cli("config", "check", status=2).stderr


def test_a_mistake_in_the_file_names_only_the_file(desk):
    said = desk.configure(stall={"aftr": "5m"}).cli("config", "check", status=2).stderr
    assert "config.toml: unknown key 'stall.aftr'" in said
