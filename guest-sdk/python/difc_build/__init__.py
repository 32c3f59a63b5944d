"""Builds a WSGI application into a component, with componentize-py.

``__main__`` runs on the developer's machine, as does half of ``draft``. The rest runs inside
the component, first while componentize-py imports ``entry``, and later in each instance.
"""
