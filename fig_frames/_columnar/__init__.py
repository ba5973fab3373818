"""In-memory column primitives: conversion, factorization, key encoding and result frames."""
