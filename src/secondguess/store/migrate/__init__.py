"""The only package that knows the formats of earlier releases. It turns what they saved into today's form.

`evaluate --certify` copies an old run's files into a new run, so each file is judged by what it holds, and not by
the run's format number.
"""
