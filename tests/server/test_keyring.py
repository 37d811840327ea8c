def test_only_the_health_checks_answer_without_a_key(serve):
    server = serve()
    with server.client() as nobody, server.client(server.key()) as somebody:
        assert nobody.get("/health").status_code == nobody.get("/ready").status_code == 200
        assert nobody.get("/openapi.json").status_code == 401
        assert somebody.get("/openapi.json").status_code == 200
