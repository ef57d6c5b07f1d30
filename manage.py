#!/usr/bin/env python
from costledger.cli import main

if __name__ == "__main__":
    main()
