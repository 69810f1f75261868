"""Fuzz the parser with atheris: python tests/rlang/fuzz_parser.py -max_total_time=120"""

import sys


def parses_and_prints_back(data):
    try:
        nodes = parser.parse_script(data.decode(errors="replace"))
    except FormulaBenchError:
        return
    for node in nodes:
        assert parser.parse(node.text).text == node.text


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["formulabench.rlang"]):
        from formulabench import FormulaBenchError
        from formulabench.rlang import parser

    atheris.Setup(sys.argv, parses_and_prints_back)
    atheris.Fuzz()
