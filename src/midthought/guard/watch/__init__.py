"""`midthought watch`: follows live session files, reports cuts and stalls, and can stop a process."""
