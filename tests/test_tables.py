import pytest

from edgekit import tables
from edgekit.errors import EdgekitError

TAG = ("tag", "animal_id")


@pytest.mark.parametrize(
    "text",
    [
        "animal_id,weight\n007,1.5\n8,\n",
        "\ufeffAnimal ID;Weight\r\n007;1,5\r\n;\r\n\r\n8\r\n",
        "Herd, in March\n\n ANIMAL-ID \tweight\t\n007\t1.5\t\n8\t\t\n",
        'sep=,\n"animal id", "weight"\n"007", "1,5"\n"animal id", "weight"\n8,',
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "herd.csv").write_bytes(text.encode())
    table = tables.read_table(path, TAG)
    first, second = table.rows.values()
    assert table.column(TAG) == "animal_id"
    assert (first["animal_id"], tables.number(first["weight"])) == ("007", 1.5)
    assert second == {"animal_id": "8", "weight": ""}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header row"),
        (b"name,weight\nBella,5\n", "no header row that names one of .tag, animal_id."),
        (b"tag,Tag\n1,2\n", "two columns are called tag"),
        (b"tag,weight\n\n1,2,5\n", "line 3: it has more cells"),
        ("tag\n1\n".replace("1", "é").encode("cp1252"), "not UTF-8"),
        (None, "cannot read it"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "herd.csv"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(EdgekitError, match=cause):
        tables.read_table(path, TAG)
