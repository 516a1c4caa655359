import pytest


@pytest.fixture
def translator_config(tmp_path):
    """Turns fields of the translator's config into flags."""

    def write(fields):
        (tmp_path / "config.txtpb").write_text(f"translator {{ {fields} }}")
        return ["--config", tmp_path / "config.txtpb"]

    return write
