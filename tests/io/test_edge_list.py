import networkx as nx
import numpy as np
import pytest

from gpumod import InputError, read_graph
from tests.io.helpers import described, edges_of

CLEAN = "source,target,weight\nann,bob,1.5\nbob,cy,2000\ncy,dee,3\ndee,ann,1\n"
ROWS = CLEAN.partition("\n")[2]
EDGES = {("ann", "bob"): 1.5, ("bob", "cy"): 2000, ("cy", "dee"): 3, ("ann", "dee"): 1}
PATH = {(1, 2): 1, (2, 3): 1, (3, 4): 1}


def each_line(pattern, text=CLEAN):
    return "".join(pattern.format(*line.split(",")) + "\n" for line in text.splitlines())


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "no header": ROWS,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "runs of spaces": each_line("  {}   {} \t {} "),
    "space after comma": CLEAN.replace(",", ", "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "decimal comma, tabs": ROWS.replace(",", "\t").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("2000", "2.000"),
    "thousands commas": CLEAN.replace("2000", '"2,000"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + ROWS,
    "all quoted": each_line('"{}","{}","{}"'),
    "quoted and padded": each_line('"{}", "{}" , {}'),
    "quoted, spaces": each_line('"{}" "{}"  {}'),
    "capitals": CLEAN.replace("source,target,weight", "SOURCE ,Target,WEIGHT"),
    "reversed columns": each_line("{2},{1},{0}"),
    "trailing delimiter": each_line("{},{},{},"),
    "index column": ",source,target,weight\n" + each_line("7,{},{},{}", ROWS),
    "R row names": 'from to weight\n"1" ann bob 1.5\n"2" bob cy 2e3\n"3" cy dee 3\n"4" dee ann 1\n',
    "R's names for no names": '"V1","V2","V3"\n' + ROWS,
    "Spark's names for no names": "_c0,_c1,_c2\n" + ROWS,
    "pandas' names for no names": ",0,1,2\n" + each_line("7,{},{},{}", ROWS),
    "unknown header": "who,whom,count\n" + ROWS,
    "commented header": "# made by hand\n#node1,node2,score\n" + ROWS,
    "comments": "# one\n% two\n" + CLEAN.replace("cy,dee", "# three, four, five\ncy,dee"),
    "title": "Friends in 2020\n\n" + CLEAN,
    "padded title": "Friends,,\n,,\n" + ROWS,
    "export details": "sep=,\nExported,2020-01-01\nRows,4\n" + CLEAN,
    "blank rows": CLEAN.replace("cy,dee", "\n  \n,,\ncy,dee") + ",,\n\n",
    "time column": each_line("{},{},1600000000,{}", ROWS),
}


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_a_file_as_people_save_it_gives_the_clean_result(read, name):
    assert edges_of(read(SAME_AS_CLEAN[name])) == EDGES


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_block_boundaries_change_nothing(read, small_blocks, name):
    assert edges_of(read(SAME_AS_CLEAN[name])) == EDGES


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3\n3 4\n",
        "My network\n\nwho whom\n1 2\n2 3\n3 4\n",
        "// from C\n1 2\n// too\n2 3\n3 4\n",
        "who whom\n1 2\n2 3\n3 4\n",
        "1 2\n#9 9\n#my note\n2 3 # why\n3 4\n",
        "1 2\t1\n2\t3\t1\n3\t4\t1\n",
        "1 2 1082040961\n2 3 1082155839\n3 4 1082414391\n",
        "1,2,20190105\n2,3,20040301\n3,4,20110202\n",
        "1,2,2019-01-05\n2,3,2004-03-01\n3,4,2011-02-02\n",
        "id,source,target,timestamp\n7,1,2,50\n8,2,3,60\n9,3,4,70\n",
        "1 2 1.08e+09\n2 3 1.09e+09\n3 4 1.1e+09\n",
        "source,target,weight_id\n1,2,5\n2,3,6\n3,4,7\n",
        "source,target,edge_id\n1,2,5\n2,3,6\n3,4,7\n",
        "1::2\n2::3\n3::4\n",
        ",0,1\n0,1,2\n1,2,3\n2,3,4\n",
        "% sym unweighted\n1 2 1 5\n2 3 1 6\n3 4 1 7\n",
    ],
)
def test_neither_an_id_nor_a_time_is_the_weight_and_no_edge_is_lost(read, text):
    assert edges_of(read(text)) == PATH


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("ann bob\n", 1),
        ("ann,bob\nbob,cy\n", 2),
        ("hub,1\n1,2\n2,3\n", 3),
        ("node1 node2\nnode3 node4\nnode4 node5\n", 3),
        ("u v\na b\nb c\n", 3),
        ("ann,bob,2\ncy,dee,1\ndee,eve,1\n", 3),
        ("Apollo 11,Apollo 12\nApollo 12,Apollo 13\n", 2),
        ("#ai,#ml\n#ml,#gpu\n", 2),
        ("source,target\n#ai,bob\nann,#ai\n%d,ann\n", 3),
        ("source,target\nsource,a\na,sink\n", 2),
        ("a,b\n#N/A,b\n", 2),
        ("0,1\n1,2\n2,3\n3,4\n", 4),
        ("0,1\n0,2\n1,2\n2,3\n", 4),
        ("0 1\n2 3\n3 4\n4 2\n", 4),
        ("1 4\n1 2\n2 3\n3 5\n5 6\n", 5),
    ],
)
def test_rows_that_resemble_headers_or_comments_are_edges(read, text, pairs):
    assert read(text).n_edges == pairs


@pytest.mark.parametrize(
    ("text", "message", "settled", "pairs"),
    [
        ("person,friend\nann,bob\nbob,cy\n", "header or an edge", {"header": True}, 2),
        ("from to\nto be\nfrom here\n", "header or an edge", {"header": False}, 3),
        ("aa,bb\nsource,target\ncc,dd\n", "skip_lines", {"skip_lines": 1}, 1),
        ("a\tb\t1,234\nb\tc\t7\n", "decimals or thousands", {"decimal": "."}, 2),
        ("a;b;1.234\nb;c;7\n", "decimals or thousands", {"decimal": ","}, 2),
        ("a b 0,5\nc d 1,5\n", "commas or at spaces", {"delimiter": "space"}, 2),
        ("a,b\n#b,c\nc,a\n", "line 2 .* could be a comment", {"comments": "#"}, 2),
        ("a,b\n#b,c\nc,a\n", "could be a comment", {"comments": ""}, 3),
        ("from,to\n#ai,bob\nann,bob\n", "could be a comment", {"comments": ""}, 2),
        ("1 2 3 4\n2 3 5 6\n", "could be the weight", {"weight": 4}, 2),
        ("from,to,score,count\n1,2,3,4\n", "could be the weight", {"weight": "Count"}, 1),
        ("".join(f"0 {n} {n}\n" for n in range(1, 10)), "counts up", {"weight": "none"}, 9),
        ("Edges, 2020\n\n1,2\n2,3\n", "title or a row", {"skip_lines": 1}, 2),
        (
            "".join(f"{n},{n * 3 % 8},{n * 3 % 8 + 1}\n" for n in range(8)),
            "ends of an edge",
            {"source": 2, "target": 3},
            8,
        ),
        ("1 -> 2\n2 -> 3\n", "ends of an edge", {"source": 1, "target": 3}, 2),
        ("who,whom,start,end\na,b,9:00,9:30\n", "ends of an edge", {"source": 1, "target": 2}, 1),
        ("1 2 0\n2 3 1700000005\n3 4 1700000006\n", "could be times", {"weight": "none"}, 3),
        ("a b\t1\na\tc\t1\nb\tc\t2\n", "title or a row", {"skip_lines": 1}, 2),
        (
            "0 1 1 0\n1 0 1 0\n1 1 0 1\n",
            "begins an adjacency",
            {"source": 1, "weight": 3},
            1,
        ),
        ("p,q,r,s\n1.5,2,3,4\n2,1,0,1\n", "ends of an edge", {"source": 3, "target": 4}, 2),
        ("a binds b\nb binds c\n", "ends of an edge", {"source": 1, "target": 3}, 2),
        ("1 2 1950\n2 3 2010\n3 1 1985\n", "years or weights", {"weight": 3}, 3),
        ("a,b,2,1999\nb,c,7,2004\n", "could be the weight", {"weight": 3}, 2),
        ("1 2\n2 3\n3 4 0.5\n", "missing weights", {"weight": "none"}, 3),
        ("1 2\n2 3 4\n3 4 0.5\n", "missing weights", {"weight": "none"}, 3),
        ("0,1\n5,6\n6,7\n", "header or an edge", {"header": True}, 2),
        ("0,1\n1,2\n2,3\n3,1\n", "header or an edge", {"header": False}, 4),
        ("0 1\n10 11\n11 12\n", "header or an edge", {"header": True}, 2),
        ("0,1\n0,1\n0,2\n1,2\n", "header or an edge", {"header": True}, 3),
        ("0\t1\nann\tbob\nbob\tcy\n", "header or an edge", {"header": True}, 2),
        ("0,1,2\n0,1,.5\n1,2,.7\n2,3,1.5\n", "header or an edge", {"header": True}, 3),
        ("4 3\n1 2\n2 3\n3 4\n", "counts or an edge", {"skip_lines": 1}, 3),
        ("3 4\n0 1\n1 2\n2 3\n", "counts or an edge", {"skip_lines": 1}, 3),
        ("4 6\n1 2\n2 3\n3 4\n", "counts or an edge", {"skip_lines": 1}, 3),
        ("9 3\n1 2\n2 3\n3 4\n", "counts or an edge", {"skip_lines": 1}, 3),
        ("3 3\na b\nb c\nc a\n", "counts or an edge", {"skip_lines": 1}, 3),
        ("4 3\n1 2 .5\n2 3 .5\n3 4 2\n", "counts", {"skip_lines": 1}, 3),
        ("4 4 3\n1 2\n2 3\n3 4\n", "counts", {"skip_lines": 1}, 3),
        ("4 4 3\n1 2 5\n2 3 5\n3 4 1\n", "counts", {"skip_lines": 1}, 3),
        ("4\n1 2\n2 3\n3 4\n", "counts", {"skip_lines": 1}, 3),
        ("4\n3\n1 2\n2 3\n3 4\n", "counts", {"skip_lines": 2}, 3),
        ("1,2\n2,3\nNULL,3\n", "line 3 .* 'NULL' among integer ids", {"ids": "integer"}, 2),
        ("1,2\n2,3\n3,(null)\n", "line 3 .* missing value", {"ids": "integer"}, 2),
        ("1\t2\n2\t\\N\n", "line 2 .* missing value", {"ids": "text"}, 2),
        ("NA,2\n2,3\n3,4\n", "line 1 .* missing value", {"ids": "integer"}, 2),
        ("1,2\n#N/A,2\n", "line 2 .* missing value", {"ids": "integer"}, 1),
        ("1,2E+00\n2,3E+00\n3,1E+00\n", "line 1 .* a float", {"ids": "integer"}, 3),
        ("99999,1e+05\n7,100001\n", "line 1 .* a float", {"ids": "text"}, 2),
        ("1,2\n2.0,1.0\n", "line 2 .* a float", {"ids": "integer"}, 1),
        ("1,ann,2,bob\n2,bob,3,cy\n", "ends of an edge", {"source": 1, "target": 3}, 2),
        ("id,name,friend,alias\n1,a,2,b\n2,b,3,c\n", "ends of", {"source": 1, "target": 3}, 2),
        ("emp_no,name,boss_no\n1,a,2\n2,b,3\n", "ends of", {"source": 1, "target": 3}, 2),
        ("id,name,parent_id\n1,a,2\n2,b,3\n", "ends of", {"source": 1, "target": 3}, 2),
        ("id,name,boss\n1,a,2\n2,b,3\n", "ends of", {"source": 1, "target": 3}, 2),
        ("order,customer,product\n1,1,1\n", "ends of", {"source": 2, "target": 3}, 1),
        ("1 2 3 4\n2 3\n3 4 5\n4\n", "lists of neighbours", {"format": "adjlist"}, 6),
        ("# a\nb 1\nc 1\n# b\nc 2\n", "LGL", {"format": "lgl"}, 3),
        ('a\t"b\nb\tc\nc\td"\n', "opens a quote", {"ignore_quotes": True}, 3),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, message, settled, pairs):
    with pytest.raises(InputError, match=message) as refusal:
        read(text)
    assert f"--{next(iter(settled)).replace('_', '-')}" in str(refusal.value)
    assert read(text, **settled).n_edges == pairs


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("delimiter", [",", "  "])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7,8,-1", "negative weight"),
        ("7,8,nan", "non-finite"),
        ("7,8,1e999", "non-finite"),
        ("7,8,heavy", "'heavy' for its weight"),
        ("7,8", "no weight"),
        ("7", "no target"),
        ("7,8,1,1", "4 fields"),
        ('7,"8,1', "quote"),
        ("7,8\0,1", "NUL"),
    ],
)
def test_a_bad_row_is_named_by_its_true_line(read, small_blocks, end, delimiter, row, message):
    lines = ["# note", "", "source,target,weight", '"a', 'b",1,1', *["1,2,1", "", "# x"] * 9, row]
    with pytest.raises(InputError, match=f"line 33 of .*{message}"):
        read((end.join([*lines, "1,2,1"]) + end).replace(",", delimiter))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",a,b,c\na,0,1.5,0\nb,1.5,0,2\nc,0,2,0\n", "abc"),
        ('"a";"b";"c"\n"a";0;1,5;0\n"b";1,5;0;2\n"c";0;2;0\n', "abc"),
        (",a,b,c,\na,0,1.5,0,\nb,1.5,0,2,\nc,0,2,0,\n", "abc"),
        ("a,b,c,\n0,1.5,0,a\n1.5,0,2,b\n0,2,0,c\n", "abc"),
        ("a,b,c\n0,1.5,0\n1.5,0,2\n0,2,0\n", "abc"),
        ("a,b,c,d\n0,1.5,0,0\n0,0,2,0\n0,0,0,0\n0,0,0,0\n", "abcd"),
        ("0.0e+00 1.5e+00 0\n1.5e+00 0.0e+00 2\n0 2 0.0e+00\n", [0, 1, 2]),
        ("*Vertices 3\n1 a\n2 b\n3 c\n*Matrix\n0 1.5 0\n1.5 0 2\n0 2 0\n", "abc"),
    ],
)
def test_an_adjacency_matrix_in_text_is_not_taken_for_edges(read, text, names):
    assert edges_of(read(text)) == {(names[0], names[1]): 1.5, (names[1], names[2]): 2}


def test_blank_lines_are_still_counted(read, monkeypatch):
    monkeypatch.setattr("gpumod.io.text.lines.BLOCK", 1000)
    with pytest.raises(InputError, match=r"line 100002 .* no target"):
        read("\n" * 50_000 + "1 2\n" + "\n" * 50_000 + "3\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("# nothing\n\n", "no rows"),
        ("source,target\n", "no edges"),
        (",7,0.5\n1,2,1\n2,3,1\n", "line 1 .* no source"),
        ("1\n2\n", "only one column"),
        ("1 2\n1 3 5\n2 3 5\n", "line 1 .* no weight"),
        ("ann bob\nann\tcy\nbob\tcy\n", "line 1 .* no target"),
        ("source,target,kind\n1,2,a\n1,3", "line 3 .* truncated"),
        ("1.0,2\n2.0,3\n", "whole numbers"),
        (b"a,b\nb,Zo\xeb\n", "line 2 .* not UTF-8"),
        ("a,b\n".encode("utf-16"), "not UTF-8"),
        ("1 2\n" + "x" * 2**21, "line 2 .* longer than the limit"),
        ("1 2\n" + "{'a " * 10**5, "line 2 .* 100,000 fields, over the limit"),
        ("source,target\n1,2\nsource,target\n3,4\n", "line 3 .* repeats the header"),
        ("1,2\n\ufeff2,3\n", "line 2 .* byte-order mark"),
        ("(1, 2)\n(2, 3)\n", "line 1 .* remove the marks"),
        ("1: 2 3\n2: 1 3\n", "line 1 .* remove the marks"),
        ("1,2\n2,3 # why\n", "line 2 .* the comment"),
        (",a,b,c\na,0,1,1\nb,1,0,2\n", "line 2 .* not the same distinct nodes"),
        (",a,b,c\na,0,1,some\nb,1,0,2\nc,0,2,0\n", "line 2 .* 'some' for its entry"),
        ("Oslo Rome\nNew York Rome\nRome San Jose\n", "quote any name with a space"),
        ("[[1, 2], [2, 3]]", "JSON"),
        ("graph G {\n a -- b\n}\n", "DOT"),
        ("1 2\n2 3\n3 4 0.5\n", "line 3 .* missing weights"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_file_that_is_no_edge_list_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "header",
    [
        "user_id,user_name,friend_id,friend_name",
        "followerId,followerName,followeeId,followeeName",
        "subject,predicate,object,note",
    ],
)
def test_a_name_beside_an_id_is_not_the_other_end(read, header):
    assert edges_of(read(f"{header}\n1,ann,2,bob\n2,bob,3,cy\n3,cy,4,dee\n")) == PATH


def test_both_ends_are_ids_or_both_are_names(read):
    text = "source_name,source_id,target_id,target_name\nann,1,2,bob\n"
    assert edges_of(read(text)) == {("ann", "bob"): 1}


@pytest.mark.parametrize("mark", [" ", "\t", ","])
@pytest.mark.parametrize(
    "data",
    [
        "{'weight':3}",
        '{"kind": "a b", "weight": 3}',
        "{'max_weight': 9, 'weight': np.float64(3.0), 'n': 2}",
        "{'Weight': '3'}",
    ],
)
def test_a_dict_of_attributes_gives_its_weight_however_it_is_spelled(read, data, mark):
    graph = read(f"a{mark}b{mark}{data}\nb{mark}c{mark}{{}}\n")
    assert edges_of(graph) == {("a", "b"): 3, ("b", "c"): 1}


def test_the_summary_names_no_attribute_that_the_edges_lack(read):
    assert "attribute" not in described(read("a b {'size': 5}\n"))
    with pytest.raises(InputError, match="no edge has the attribute 'cost'"):
        read("a b {'size': 5}\n", weight="cost")


def test_integer_ids_are_exact_and_dropped_rows_are_counted(read):
    graph = read(f"from,to,w\n1,{2**62 + 1},2\n,1,3\nNULL,1,4\n1.0,2e+00,5\n", ids="integer")
    assert edges_of(graph) == {(1, 2**62 + 1): 2, (1, 2): 5}
    assert "missing id: 2" in described(graph)
    with pytest.raises(InputError, match=r"line 3 .* negative"):
        read("1,2,1\nNULL,1,1\n2,3,-1\n", ids="integer")
    with pytest.raises(InputError, match="not 64-bit integers"):
        read("1,2.5\n", ids="integer")
    assert read("1,2\n", ids="text").nodes.tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "directed"),
    [
        ("1 2\n2 1\n2 3\n", True),
        ("# Directed graph\n1 2\n", True),
        ("% asym unweighted\n1 2\n", True),
        ("Source,Target,Type\n1,2,Directed\n", True),
        ("Source,Target,Type\n1,2,Undirected\n", False),
        ("1 2\n2 1\n2 3\n3 2\n", False),
        ("1 2\n1 2\n2 3\n", False),
    ],
)
def test_the_summary_says_when_direction_was_discarded(read, text, directed):
    graph = read(text)
    assert graph.changes.directed == ("direction discarded" in described(graph)) == directed


def test_a_matrix_may_have_gaps_and_its_rows_in_another_order(read):
    graph = read('"from" "a" "b" "c"\n"c" NA 2 NA\n"a" NA 1 NA\n"b" 1 NA 2\n')
    assert edges_of(graph) == {("a", "b"): 1, ("b", "c"): 2}
    with pytest.raises(InputError, match="unmatched names"):
        read('"from" "a" "b" "c"\n"z" NA 2 NA\n"a" NA 1 NA\n"b" 1 NA 2\n')


def test_canonical_integers_become_int64(read):
    graph = read(f"0 -5\n{2**40} 0\n")
    assert (graph.nodes.dtype, graph.nodes.tolist()) == (np.int64, [-5, 0, 2**40])


@pytest.mark.parametrize("odd", ["007", "+7", "-0", "0x7", "7.5", "1e3", "x", str(2**63), "七"])
def test_one_odd_id_far_down_keeps_all_as_written(read, small_blocks, odd):
    graph = read("7 0\n" * 40 + f"7 {odd}\n")
    assert graph.nodes.tolist() == sorted(["0", "7", odd])


@pytest.mark.parametrize("names", [("sp|P1", "sp|P2", "sp|P3"), ("0,0", "0,1", "1,1")])
def test_names_between_spaces_may_hold_another_delimiter(read, names):
    assert read("{0} {1}\n{1} {2}\n".format(*names)).nodes.tolist() == list(names)


def test_quoted_names_keep_what_is_inside(read):
    text = 'source,target\n"Pound, Ezra","say ""hi"""\n" a ",5" disk\n"two\nlines","Al" Y\n'
    names = ["Pound, Ezra", 'say "hi"', " a ", '5" disk', "two\nlines", '"Al" Y']
    assert read(text).nodes.tolist() == sorted(names)


def test_options_choose_columns_and_the_summary_says_which(read):
    text = "a,b,c,d\n1,2,3,4\n1,5,6,7\n"
    graph = read(text, source="C", target=1, weight="d")
    assert edges_of(graph) == {(1, 3): 4, (1, 6): 7}
    assert described(graph) == "columns: source 'c', target 'a', weight 'd'"
    assert "'c', 'd' not used" in described(read(text))
    with pytest.raises(InputError, match="one of 'a', 'b', 'c', 'd'"):
        read(text, weight="e")
    with pytest.raises(InputError, match="different columns"):
        read(text, source="a", target="a")


def test_weights_can_be_ignored_counted_or_logged(read):
    text = "1 2 3\n2 1 7\n2 3 0.5\n"
    assert edges_of(read(text, ignore_weights=True)) == {(1, 2): 1, (2, 3): 1}
    assert edges_of(read(text, weight="none")) == {(1, 2): 2, (2, 3): 1}
    logs = {(1, 2): np.log(4 * 8), (2, 3): np.log(1.5)}
    assert edges_of(read(text, log_weights=True)) == pytest.approx(logs)
    assert read("1 2 -1\n2 3 bad\n", ignore_weights=True).n_edges == 2
    with pytest.raises(InputError, match=r"line 1 .* negative"):
        read("1 2 -0.5\n", log_weights=True)


def test_what_networkx_writes_by_default(tmp_path):
    network = nx.Graph([(1, 2, {"kind": "a b", "weight": 2.5}), (2, 3, {}), (3, 4, {"weight": 4})])
    nx.write_edgelist(network, tmp_path / "edges")
    assert edges_of(read_graph(tmp_path / "edges")) == {(1, 2): 2.5, (2, 3): 1, (3, 4): 4}


def test_the_sides_of_a_bipartite_konect_file_stay_apart(read):
    graph = read("% bip unweighted\n% 5 2 2\n1 1\n2 1\n")
    assert edges_of(graph) == {("left:1", "right:1"): 1, ("left:2", "right:1"): 1}
    assert "only 2 of the 5 rows" in described(graph)


@pytest.mark.parametrize(
    "options",
    [
        {"format": "xls"},
        {"delimiter": "::"},
        {"decimal": ";"},
        {"header": 0},
        {"skip_lines": -1},
        {"ignore_weights": True, "log_weights": True},
    ],
)
def test_a_bad_setting_is_named(read, options):
    with pytest.raises(InputError, match=next(iter(options))):
        read(CLEAN, **options)


@pytest.mark.parametrize("twin", ["ZOË A", "Zoe\u0308 A", "Zoë\u00a0A"])
def test_the_summary_points_out_names_that_look_alike(read, twin):
    assert "look alike" not in described(read("from,to\nZoë A,b\nb,Zoe A\n"))
    graph = read(f"from,to\nZoë A,b\nb,{twin}\n")
    assert graph.n_nodes == 3
    assert f"{twin!r}" in described(graph).partition("look alike")[2]
