exports_files(["unittest.sh"])
